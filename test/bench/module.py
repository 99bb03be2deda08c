"""The Python module, in one process with CuPy and PyTorch."""

import importlib
import os
import statistics
import subprocess
import sys
import timeit
from pathlib import Path

import numpy as np
from measure import BINARY, Row, duration, python, seconds_of, speed_row

FOLDER = str(Path(BINARY).with_name("python"))
sys.path.insert(0, FOLDER)
gpukit = importlib.import_module("gpukit")

IMPORTING = """import time, numpy
start = time.perf_counter()
import gpukit
gpukit.matmul
print(time.perf_counter() - start)"""


def warm_seconds(work, runs=9):
    work()
    return seconds_of(work, runs)


def products():
    import cupy as cp
    import torch

    a, b = np.random.default_rng(0).standard_normal((2, 8192, 8192), "float32")
    x, y = torch.asarray(a, device="cuda"), torch.asarray(b, device="cuda")
    torch.backends.cuda.matmul.allow_tf32 = False
    expected = x.double() @ y.double()
    assert (gpukit.matmul(x, y) - expected).abs().max() <= 2 * (x @ y - expected).abs().max()
    ours, theirs = (
        warm_seconds(lambda f=f: (f(x, y), torch.cuda.synchronize())) for f in (gpukit.matmul, torch.matmul)
    )
    yield speed_row("`matmul` of PyTorch tensors, float32 8192", ours, "`torch.matmul`", theirs, 3.7)

    assert np.abs(gpukit.matmul(a, b) - expected.cpu().numpy()).max() < 1e-2
    ours = warm_seconds(lambda: gpukit.matmul(a, b))
    theirs = warm_seconds(lambda: (cp.asarray(a) @ cp.asarray(b)).get())
    yield speed_row("The same from NumPy to NumPy", ours, "CuPy", theirs, 2)


def small_calls():
    a = np.random.default_rng(0).standard_normal((10, 10))
    np.testing.assert_allclose(gpukit.matmul(a, a), a @ a, atol=1e-13)
    call = statistics.median(timeit.repeat(lambda: gpukit.matmul(a, a), number=5000)) / 5000
    yield Row("`matmul` of 10 x 10 NumPy arrays", f"{call * 1e6:.3g} us", "", "", "30 us", call <= 30e-6)
    finding = {**os.environ, "PYTHONPATH": FOLDER}
    start = statistics.median(float(subprocess.check_output(python(IMPORTING), env=finding)) for _ in range(9))
    yield Row("`import gpukit` and its first function, after NumPy", duration(start), "", "", "30 ms", start <= 0.03)
