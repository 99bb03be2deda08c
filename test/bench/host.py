"""The CPU back end beside NumPy, SciPy and OpenCV, on resident data and with the same threads. Needs no GPU."""

import os
import time
from functools import partial

import cv2
import numpy as np
from measure import ran, remove, report, seconds_of, speed_row
from scipy import fft, signal

THREADS = len(os.sched_getaffinity(0))
RUNS = 7
TARGET = 1 / 1.1


def row(work, text, arrays, peers, tolerance=1e-4, within=...):
    """gpukit's result must equal the first peer's. The fastest peer counts."""
    for name, array in arrays.items():
        np.save(f"{name}.npy", array)
    remove("out.npy")
    done = report(f"{text} --backend cpu --repeat {RUNS} -o out.npy")
    got, first = np.load("out.npy"), {}
    for name, peer in peers.items():
        start = time.perf_counter()
        expected = peer()
        first[name] = time.perf_counter() - start
        if len(first) == 1:
            error = np.abs(got[within] - 1.0 * expected[within]).max()
            assert got.shape == expected.shape and error <= tolerance * np.abs(expected).max(), (text, error)
    times = {name: seconds_of(peers[name], RUNS) for name in peers if first[name] < 3 * min(first.values())}
    best = min(times, key=times.get)
    return speed_row(work, done["timing_ms"]["compute"] / 1e3, best, times[best], TARGET, ran(done))


def normal(shape, dtype="float32"):
    rng = np.random.default_rng(0)
    values = rng.standard_normal(shape)
    return (values + 1j * rng.standard_normal(shape) if "complex" in dtype else values).astype(dtype)


def named(shape, dtype):
    return f"{' x '.join(map(str, shape))} {dtype}"


def transform_row(shape, dtype, axes):
    a, real = normal(shape, dtype), "complex" not in dtype
    name = "rfftn" if real else "fftn"
    peers = {"SciPy": lambda: getattr(fft, name)(a, axes=axes, workers=THREADS)}
    along = "" if len(axes) == len(shape) else ", rows"
    text = f"fft a.npy --axes {','.join(map(str, axes))}" + " --real" * real
    return row(f"`fft{' --real' * real}` {named(shape, dtype)}{along}", text, {"a": a}, peers)


def inverse_real_row(shape):
    a = fft.rfftn(normal(shape))
    peers = {"SciPy": lambda: fft.irfftn(a, workers=THREADS)}
    return row(f"`fft --real --inverse` {named(shape, 'float32')}", "fft a.npy --real --inverse", {"a": a}, peers)


def transforms():
    for dtype in ("complex64", "float32", "complex128", "float64"):
        for shape in ((4096, 4096), (3000, 4000), (2003, 2003)):
            yield transform_row(shape, dtype, (0, 1))
    for dtype in ("complex64", "float32"):
        for shape in ((2**22,), (3_000_000,), (1_000_003,), (256, 256, 256)):
            yield transform_row(shape, dtype, tuple(range(len(shape))))
        yield transform_row((16384, 1024), dtype, (1,))
    yield inverse_real_row((3000, 4000))
    yield inverse_real_row((2**22,))


def product_row(m, k, n, dtype="float32"):
    a, b = normal((m, k), dtype), normal((k, n), dtype) + 1
    work = f"`matmul` {m} x {k} x {n} {dtype}"
    out = np.empty((m, n), dtype)
    return row(work, "matmul a.npy b.npy", {"a": a, "b": b}, {"NumPy": lambda: np.matmul(a, b, out)})


def products():
    for dtype in ("float32", "float64"):
        for side in (1000, 2000, 4096):
            yield product_row(side, side, side, dtype)
    yield product_row(1500, 1500, 1500, "complex64")
    yield product_row(200, 200_000, 200)
    yield product_row(200_000, 200, 200)
    yield product_row(8192, 8192, 1)
    for shape in ((3000, 3000), (200_000, 200)):
        a = normal(shape)
        peers = {"NumPy": partial(np.matmul, a.T, a, np.empty((shape[1],) * 2, a.dtype))}
        yield row(f"`matmul` A'A of {named(shape, 'float32')}", "matmul a.npy a.npy --ta", {"a": a}, peers)


def picture(dtype):
    """Smooth, as photographs are, so that ways of interpolating can be compared."""
    shape = (3000, 4000, 3) if dtype == "uint8" else (3000, 4000)
    smooth = cv2.GaussianBlur(normal(shape), (0, 0), 8)
    return np.clip(128 + 30 * smooth / smooth.std(), 0, 255).astype(dtype)


def convolution_rows(a, label, tolerance):
    options = {"dst": np.empty_like(a), "borderType": cv2.BORDER_REFLECT}
    for sigma in (2, 10):
        size = (8 * sigma + 1,) * 2
        peers = {"OpenCV": partial(cv2.GaussianBlur, a, size, sigma, **options)}
        text = f"convolve a.npy --kernel gaussian:{sigma} --border reflect --dims {'YXC'[: a.ndim]}"
        yield row(f"`convolve` Gaussian of sigma {sigma}, {label}", text, {"a": a}, peers, tolerance)
    for side in (3, 7, 31):
        k = np.abs(normal((side, side)))
        k /= k.sum()
        peers = {"OpenCV": partial(cv2.filter2D, a, -1, k[::-1, ::-1], **options)}
        if a.ndim == 2:
            peers["SciPy"] = lambda k=k: signal.oaconvolve(a, k, "same")
        text = f"convolve a.npy --kernel k.npy --border reflect --dims {'YXC'[: a.ndim]}"
        yield row(f"`convolve` {side} x {side}, {label}", text, {"a": a, "k": k}, peers, tolerance)


def geometry_rows(a, label):
    dims, middle = f"--dims {'YXC'[: a.ndim]}", np.s_[600:-600, 900:-900]
    turn = cv2.getRotationMatrix2D((1999.5, 1499.5), 30, 1)
    for name, flag in (("bilinear", cv2.INTER_LINEAR), ("bicubic", cv2.INTER_CUBIC)):
        peers = {"OpenCV": partial(cv2.warpAffine, a, turn, (4000, 3000), np.empty_like(a), flag)}
        text = f"rotate a.npy --angle 30 --keep-size --interp {name} {dims}"
        yield row(f"`rotate` {name}, {label}", text, {"a": a}, peers, 0.02, middle)
    for size, name, flag in (
        ((1000, 750), "area", cv2.INTER_AREA),
        ((1500, 1125), "area", cv2.INTER_AREA),
        ((6000, 4500), "bilinear", cv2.INTER_LINEAR),
        ((6000, 4500), "bicubic", cv2.INTER_CUBIC),
    ):
        out = np.empty(size[::-1] + a.shape[2:], a.dtype)
        peers = {"OpenCV": partial(cv2.resize, a, size, out, interpolation=flag)}
        text = f"resize a.npy --size {size[0]}x{size[1]} --interp {name} {dims}"
        yield row(f"`resize` to {size[0]} wide, {name}, {label}", text, {"a": a}, peers, 0.02)


def pictures():
    cv2.setNumThreads(THREADS)
    for dtype, label in (("float32", "3000 x 4000 float32"), ("uint8", "3000 x 4000 RGB")):
        a = picture(dtype)
        yield from convolution_rows(a, label, 0.02 if dtype == "uint8" else 1e-4)
        yield from geometry_rows(a, label)
