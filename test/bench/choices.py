"""Whether `auto` picks well: its wall time beside that of each forced back end, cold and under `warm`.

The cost model must not be fitted to these sizes. To fit it, set others.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

from measure import RUNS, Row, command, duration, ran, remove, report
from processes import warm

SQUARE, LINE = "uniform --shape {n}x{n}", "normal --shape {n}"
STACK, ROWS = "uniform --shape 12x{n}x{n}", "normal --shape {n}x200"
SIDES, SHORT_SIDES, LENGTHS = (700, 3000, 6500), (200, 900, 1900), (300_000, 6_000_000, 40_000_000)

# The words of each job, how its inputs are made, and its sizes.
JOBS = {
    "matmul": ("{0} {0}", [SQUARE], (700, 3000, 5000)),
    "solve": ("{0} {1}", [SQUARE + " --dtype float64", LINE], (700, 3000, 5000)),
    "svd": ("{0}", [ROWS], (1000, 20_000, 150_000)),
    "pca": ("{0} --rank 5", [ROWS], (1000, 20_000, 150_000)),
    "nearest": ("{0} --count 5", [ROWS], (1000, 8000, 20_000)),
    "transpose": ("{0}", [SQUARE], SIDES),
    "fft": ("{0}", [SQUARE], SIDES),
    "spectrogram": ("{0}", [LINE], (300_000, 6_000_000, 20_000_000)),
    "filter": ("{0} --rate 1000 --lowpass 100", [LINE], LENGTHS),
    "resample": ("{0} --rate 48000 --to 44100", [LINE], LENGTHS),
    "psd": ("{0} --rate 1000 --length 1024", [LINE], LENGTHS),
    "convolve": ("{0} --kernel gaussian:3", [SQUARE], SIDES),
    "sobel": ("{0}", [SQUARE], SIDES),
    "rotate": ("{0} --angle 30", [SQUARE], SIDES),
    "resize": ("{0} --scale 0.4", [SQUARE], SIDES),
    "warp": ("{0} --shift 2.5,1.25", [SQUARE], SIDES),
    "median": ("{0} --size 5", [SQUARE], SIDES),
    "morph": ("erode {0} --radius 4", [SQUARE], SIDES),
    "threshold": ("{0} --value 0.7 then label", [SQUARE], SIDES),
    "combine": ("{0} --method median", [STACK], SHORT_SIDES),
    "deconvolve": ("{0} --psf gaussian:2 --iterations 5", [SQUARE], (200, 700, 3000)),
    "find": ("{1} {0} --method ncc --threshold 0.2", [SQUARE, "uniform --shape 16x16"], (700, 1500, 3000)),
    "mandelbrot": ("--size {n}x{n} --center=-0.745,0.11 --zoom 100 --iterations 2000", [], (200, 700, 3000)),
    "sparse-solve": ("{0}", ["poisson --shape {n}x{n}x{n}"], (20, 60, 90)),
    "eval": ("2*x+3*sin(x) {0}", [LINE], LENGTHS),
    "select": ("x>0 {0}", [LINE], LENGTHS),
    "sort": ("{0}", [LINE], LENGTHS),
    "scan": ("{0}", [LINE], LENGTHS),
    "histogram": ("{0}", [LINE], LENGTHS),
    "slice": ("{0} ::2,::-1", [SQUARE], SIDES),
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


def race(job, environment):
    """The median time of each back end, and what it ran. They take turns."""
    turns = [{backend: once(job, backend, environment) for backend in ("cpu", "gpu", "auto")} for _ in range(RUNS)]
    return {backend: statistics.median_low(turn[backend] for turn in turns) for backend in turns[0]}


def summary(setting, environment):
    results = [(name, n, race(job, environment)) for name, n, job in jobs()]
    within, by_noise = 0, 0
    for name, n, times in results:
        (auto, chosen), (best, winner) = times["auto"], min(times["cpu"], times["gpu"])
        within += auto <= 1.2 * best
        by_noise += auto > 1.2 * best and chosen == winner
        if auto > 1.2 * best and chosen != winner:
            work = f"`{name}`, n = {n:,}, {setting}"
            yield Row(work, f"{duration(auto)} {chosen}", f"{winner} {duration(best)}", f"{best / auto:.3g}x", "", None)
    on_gpu = sum(not times["auto"][1].startswith("(cpu") for _, _, times in results)
    yield Row(
        f"All {len(results)} jobs, {setting}",
        f"{on_gpu} on the GPU",
        "the better of `cpu` and `gpu`",
        f"{within} within 20%; {by_noise} more ran the winner's variant",
        "95%",
        within + by_noise >= 0.95 * len(results),
    )


def cold():
    yield from summary("cold", None)


def warmed():
    with warm() as environment:
        yield from summary("under `warm`", environment)
