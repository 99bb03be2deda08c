"""Chains on a file that is sixteen times the memory they may use."""

import os
import time

import numpy as np
from measure import Row, command, peak_memory, remove, speed_row, wall_time
from scipy import ndimage

SIDE = 65536
LIMITS = "--backend gpu --host-memory-limit 1G --memory-limit 1G"
GAUSSIANS = "convolve a.npy --kernel gaussian:1 --as fine then convolve a.npy --kernel gaussian:4 then eval fine-x"


def make_file():
    """Returns its mean and deviation. It repeats a block whose height no tile shares."""
    block = np.random.default_rng(0).standard_normal((1001, SIDE), "float32") + 3
    moments = np.zeros(2)
    with open("a.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": (SIDE, SIDE)})
        whole = np.array([block.sum(dtype="float64"), np.square(block, dtype="float64").sum()])
        for first in range(0, SIDE, len(block)):
            part = block[: SIDE - first]
            part.tofile(file)
            moments += (
                whole
                if len(part) == len(block)
                else [part.sum(dtype="float64"), np.square(part, dtype="float64").sum()]
            )
    os.sync()
    mean, square = moments / SIDE**2
    return mean, np.sqrt(square - mean**2)


def sixteen_gibibytes():
    mean, deviation = make_file()
    strip = np.load("a.npy", mmap_mode="r")[:, :48].astype("float64")  # every row, so every tile's edges
    jobs = [
        (
            "Difference of two Gaussians",
            GAUSSIANS,
            1,
            ndimage.gaussian_filter(strip, 1) - ndimage.gaussian_filter(strip, 4),
        ),
        ("`eval '(x - mean(x)) / std(x)'`", "eval (x-mean(x))/std(x) a.npy", 3, (strip - mean) / deviation),
    ]
    copying = wall_time(["sh", "-c", "cp a.npy out.npy && sync"], runs=1)
    idle = peak_memory(command("gen ones --shape 2x2 then eval x+1 --backend gpu"))
    for work, job, passes, expected in jobs:
        remove("out.npy")
        start = time.perf_counter()
        peak = peak_memory(command(f"{job} -o out.npy {LIMITS}"))
        ours = time.perf_counter() - start
        assert np.abs(np.load("out.npy", mmap_mode="r")[:, :32] - expected[:, :32]).max() < 1e-5
        work += f", in {passes} {'pass' if passes == 1 else 'passes'}"
        yield speed_row(work, ours, "`cp` and `sync`", copying, 1 / (1.3 * passes))
        yield Row(
            "Its peak resident memory",
            f"{peak:.0f} MiB",
            f"idle, with a context {idle:.0f} MiB",
            f"{peak - idle:.0f} MiB more",
            "at most 1024",
            peak - idle <= 1024,
        )
