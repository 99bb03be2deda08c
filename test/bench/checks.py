"""What --verify costs, from file to file."""

from measure import Row, command, duration, generate, ran, report, wall_time

JOBS = [
    "matmul a.npy b.npy",
    "fft a.npy",
    "transpose a.npy",
    "convolve a.npy --kernel laplacian",
    "convolve a.npy --kernel gaussian:2",
    "convolve a.npy --kernel k.npy",
]


def verification():
    generate("a.npy", "8192x8192")
    generate("b.npy", "8192x8192", seed=1)
    generate("k.npy", "63x63", seed=2)
    for job in JOBS:
        done = report(f"{job} -o out.npy --verify")
        assert done["verify"]["checked"] == done["verify"]["total"] == 8192**2
        plain, checked = (wall_time(command(f"{job} -o out.npy {option}")) for option in ("", "--verify"))
        work = f"`{job.replace('k.npy', '63x63.npy')}`, float32 8192 x 8192, with `--verify`"
        ratio = checked / plain
        ours = f"{duration(checked)} {ran(done)}"
        yield Row(work, ours, f"without {duration(plain)}", f"{ratio:.2f}x the time", "at most 2x", ratio <= 2)
