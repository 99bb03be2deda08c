"""Whether `auto` picks well: its wall time beside that of each forced back end, cold and under `warm`."""

import json
import subprocess
import sys
import time
from pathlib import Path

from measure import Row, command, duration, ran, remove, report
from processes import warm

SQUARE, LINE = "uniform --shape {n}x{n}", "normal --shape {n}"
SIDES, LENGTHS = (256, 2048, 8192), (2**16, 2**22, 2**26)

# The words of each job, how its inputs are made, and its sizes.
JOBS = {
    "matmul": ("{0} {0}", [SQUARE], (256, 2048, 6144)),
    "solve": ("{0} {1}", [SQUARE + " --dtype float64", LINE], (256, 2048, 6144)),
    "transpose": ("{0}", [SQUARE], SIDES),
    "fft": ("{0}", [SQUARE], SIDES),
    "spectrogram": ("{0}", [LINE], (2**16, 2**21, 2**25)),
    "convolve": ("{0} --kernel gaussian:3", [SQUARE], SIDES),
    "sobel": ("{0}", [SQUARE], SIDES),
    "rotate": ("{0} --angle 30", [SQUARE], SIDES),
    "resize": ("{0} --scale 0.4", [SQUARE], SIDES),
    "find": ("{1} {0} --method ncc --threshold 0.2", [SQUARE, "uniform --shape 16x16"], (256, 2048, 4096)),
    "mandelbrot": ("--size {n}x{n} --center=-0.745,0.11 --zoom 100 --iterations 2000", [], (128, 1024, 4096)),
    "sparse-solve": ("{0}", ["poisson --shape {n}x{n}x{n}"], (12, 48, 112)),
    "eval": ("2*x+3*sin(x) {0}", [LINE], LENGTHS),
    "select": ("x>0 {0}", [LINE], LENGTHS),
    "sort": ("{0}", [LINE], LENGTHS),
    "scan": ("{0}", [LINE], LENGTHS),
    "slice": ("{0} ::2,::-1", [SQUARE], SIDES),
    "stack": ("{0} {0}", [LINE], LENGTHS),
    "gen": ("normal --shape {n}", [], LENGTHS),
}


def made(recipe):
    name = "".join(filter(str.isalnum, recipe)) + (".npz" if "poisson" in recipe else ".npy")
    if not Path(name).exists():
        report(f"gen {recipe} --backend cpu -o {name}")
    return name


def jobs():
    for name, (words, recipes, sizes) in JOBS.items():
        for n in sizes:
            yield name, n, f"{name} " + words.format(*(made(recipe.format(n=n)) for recipe in recipes), n=n)


def once(job, backend, environment):
    remove("out.npy")
    start = time.perf_counter()
    done = subprocess.run(
        command(f"{job} --backend {backend} --json -q -o out.npy"), capture_output=True, env=environment, check=True
    )
    seconds = time.perf_counter() - start
    print(f"{job} {backend} {seconds:.4f} {done.stdout.decode()}", end="", file=sys.stderr)
    return seconds, ran(json.loads(done.stdout))


def is_near(times):
    """If auto ran the very variant that won, the difference is noise."""
    (auto, chosen), (best, winner) = times["auto"], min(times["cpu"], times["gpu"])
    return chosen == winner or auto <= max(1.2 * best, best + 0.01)


def race(job, environment):
    """The least time of each. Those in the running get more turns, since the start of a GPU varies by a third."""
    times = {backend: once(job, backend, environment) for backend in ("cpu", "gpu", "auto")}
    for turn in range(4):
        best = min(times["cpu"], times["gpu"])[0]
        if (turn > 0 or best > 0.2) and is_near(times):
            break
        for backend, old in times.items():
            if backend == "auto" or old[0] < 2 * best or (environment and turn == 0):
                times[backend] = min(old, once(job, backend, environment))
    return times


def summary(setting, environment):
    results = [(name, n, race(job, environment)) for name, n, job in jobs()]
    missed = 0
    for name, n, times in results:
        (auto, chosen), (best, winner) = times["auto"], min(times["cpu"], times["gpu"])
        if not is_near(times):
            missed += 1
            yield Row(
                f"{name}, n = {n}, {setting}",
                f"{duration(auto)} {chosen}",
                f"{winner} {duration(best)}",
                f"{auto / best:.2f}x the time",
                "within 20%, or 10 ms",
                False,
            )
    on_gpu = sum(not times["auto"][1].startswith("(cpu") for _, _, times in results)
    yield Row(
        f"{len(JOBS)} commands at three sizes, {setting}",
        f"{on_gpu} on the GPU",
        "the better of `cpu` and `gpu`",
        f"{len(results) - missed} of {len(results)} are near",
        "all",
        missed == 0,
    )


def cold():
    yield from summary("cold", None)


def warmed():
    with warm() as environment:
        yield from summary("under `warm`", environment)
