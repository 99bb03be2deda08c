"""Reading large text files. The peer is one call within Python; gpukit is a whole process."""

import statistics
import time

import numpy as np
from measure import RUNS, Row, command, duration, generate, peak_memory, remove, report, speed_row, wall_time
from pyarrow import csv
from scipy import io, sparse


def call_time(work, runs=RUNS):
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return statistics.median(times), result


def reading(name):
    """Without -o and with --json, the array is built and nothing is written."""
    return command(f"convert {name} --json")


def growth_rows(work, small, large):
    times = [wall_time(reading(name), runs=5) for name in (small, large)]
    memory = [peak_memory(reading(name)) for name in (small, large)]
    for what, (tenth, whole), shown in (("time", times, duration), ("memory", memory, "{:.0f} MiB".format)):
        ratio = whole / tenth
        yield Row(work, shown(whole), f"a tenth {shown(tenth)}", f"{ratio:.1f}x the {what}", "at most 12x", ratio <= 12)


def matrix_market():
    rng = np.random.default_rng(0)
    for name, entries in (("small.mtx", 5_000_000), ("large.mtx", 50_000_000)):
        places = rng.integers(0, entries // 10, (2, entries), "int32")
        io.mmwrite(name, sparse.coo_array((rng.standard_normal(entries), tuple(places)), (entries // 10,) * 2))
    peer, expected = call_time(lambda: io.mmread("large.mtx", spmatrix=False))
    report("convert large.mtx -o out.npz")
    x = rng.standard_normal(expected.shape[1])
    assert np.allclose(sparse.load_npz("out.npz") @ x, expected @ x, rtol=0, atol=1e-12)
    work = "read Matrix Market, 50 million entries in random order, into sorted rows"
    yield speed_row(work, wall_time(reading("large.mtx")), "`mmread`, unsorted,", peer, 1)
    yield from growth_rows("the same, against a tenth of the size", "small.mtx", "large.mtx")
    for name in ("small.mtx", "large.mtx", "out.npz"):
        remove(name)


def tables():
    generate("small.csv", "51000x20", "float64"), generate("large.csv", "510000x20", "float64")
    peer, expected = call_time(lambda: np.loadtxt("large.csv", delimiter=","))
    report("convert large.csv -o out.npy")
    assert np.array_equal(np.load("out.npy"), expected)
    ours = wall_time(reading("large.csv"), runs=5)
    yield speed_row("read a CSV table of 200 MB", ours, "`loadtxt`, on one core,", peer, 8)
    peer, table = call_time(lambda: csv.read_csv("large.csv", csv.ReadOptions(autogenerate_column_names=True)), 5)
    assert np.array_equal(table.column(19).to_numpy(), expected[:, 19])
    yield speed_row("the same", ours, "pyarrow, on all cores,", peer)
    yield from growth_rows("the same, against a tenth of the size", "small.csv", "large.csv")
