"""Kernel times on resident data. It runs as a process of its own, so that CuPy's context ends with it."""

import functools
import json
import sys

import cupy as cp
import dense
import npp
import numpy as np
from cupyx.scipy import ndimage, signal, sparse
from cupyx.scipy.sparse import linalg
from measure import Row, duration, generate, ran, speed_row
from on_card import copy_time, device_time, ours, row


def kernel_file(side):
    weights = np.random.default_rng(side).random((side, side), "float32")
    np.save("k.npy", weights / weights.sum())
    return cp.load("k.npy")


def filters():
    a = cp.load(generate("a.npy", "8192x8192"))
    copy, job = copy_time(a), "convolve a.npy --backend gpu --kernel"
    for side, target in ((3, 0.85), (5, 0.75)):
        expected = ndimage.convolve(a, kernel_file(side))
        yield row(f"convolve {side}x{side} float32 8192 x 8192", f"{job} k.npy", expected, "copy", copy, target)
    edges = cp.hypot(ndimage.sobel(a, 0), ndimage.sobel(a, 1))
    yield row("sobel magnitude float32 8192 x 8192", "sobel a.npy --backend gpu", edges, "copy", copy, 0.85)
    for side in (9, 15):
        peer = npp.convolution(a, kernel_file(side))
        work = f"convolve {side}x{side} float32 8192 x 8192"
        yield row(work, f"{job} k.npy --border nearest", peer(), "NPP", device_time(peer, 3), 5)
    peer = functools.partial(signal.fftconvolve, a, kernel_file(63), "same")
    work = "convolve 63x63 float32 8192 x 8192"
    yield row(work, f"{job} k.npy --border constant", peer(), "CuPy `fftconvolve`", device_time(peer, 3), 2)
    peer = functools.partial(ndimage.gaussian_filter, a, 4)
    yield row("Gaussian of sigma 4 float32 8192 x 8192", f"{job} gaussian:4", peer(), "CuPy", device_time(peer, 3), 15)
    peer = npp.convolution(colour_picture(), kernel_file(3))
    job = "convolve c.npy --backend gpu --kernel k.npy --border nearest --dtype uint8"
    yield row(
        "convolve 3x3 RGB8 to RGB8 8192 x 8192",
        job,
        peer().astype("int16"),
        "NPP",
        device_time(peer),
        1.5,
        tolerance=0.01,
    )


def smooth_picture(*channels):
    """Smooth, so that interpolations which differ in detail can still be compared."""
    a = ndimage.gaussian_filter(
        cp.random.default_rng(0).random((8192, 8192, *channels), "float32"), (3, 3, 0)[: 2 + len(channels)]
    )
    return (a - a.min()) / cp.ptp(a) * 255


def colour_picture():
    cp.save("c.npy", smooth_picture(3).astype("uint8"))
    return cp.load("c.npy")


def rotations():
    a = smooth_picture()
    cp.save("a.npy", a)
    inner = (slice(2000, 6000),) * 2  # NPP does not blend the edges into the fill
    colour = colour_picture()
    for name, kind, picture, interp, target in [
        ("a", "float32", a, "bilinear", 1.2),
        ("c", "RGB8", colour, "bilinear", 1.5),
        ("c", "RGB8", colour, "bicubic", 2),
    ]:
        peer = npp.rotation(picture, 30, interp)
        job = f"rotate {name}.npy --angle 30 --keep-size --interp {interp} --backend gpu"
        work = f"rotate 30 {interp} {kind} 8192 x 8192, `--keep-size`"
        yield row(work, job, peer().astype("float32"), "NPP", device_time(peer), target, tolerance=0.015, within=inner)

    def turn(a=a):
        return ndimage.rotate(a, 30, order=1, mode="grid-constant")

    # CuPy computes a float32 picture's positions in float32, so its float64 result is the one to compare with.
    job = "rotate a.npy --angle 30 --backend gpu"
    yield row("rotate 30 bilinear float32 8192 x 8192", job, turn(a.astype("float64")), "CuPy", device_time(turn), 2.5)


def poisson(side):
    index = cp.arange(side**3, dtype="int32")[:, None]
    steps = cp.asarray([-side * side, -side, -1, 0, 1, side, side * side], "int32")
    position = index // cp.maximum(cp.abs(steps), 1) % side + cp.sign(steps)
    present = (position >= 0) & (position < side)
    values = cp.broadcast_to(cp.where(steps == 0, 6.0, -1.0), present.shape)[present]
    offsets = cp.concatenate([cp.zeros(1, "int32"), cp.cumsum(present.sum(axis=1)).astype("int32")])
    return sparse.csr_matrix((values, (index + steps)[present], offsets), shape=(side**3, side**3))


def conjugate_gradients():
    side, steps = 256, []
    a, n = poisson(side), side**3
    b = a @ cp.ones(n)
    x, _ = linalg.cg(a, b, rtol=1e-8, callback=lambda _: steps.append(1))
    assert cp.abs(x - 1).max() < 1e-5
    peer = device_time(lambda: linalg.cg(a, b, rtol=1e-8), calls=1) / len(steps)
    text = f"gen poisson --shape {side}x{side}x{side} then sparse-solve --method cg --backend"
    for backend, target in (("kernel", 1.5), ("library", None)):
        _, done = ours(
            f"{text} {backend}" if backend == "kernel" else f"{text} gpu --variant cusparse",
            x,
            repeat=1,
            tolerance=1e-5,
        )
        assert abs(done["result"]["iterations"] - len(steps)) < 5
        step = done["stages"][1]["timing_ms"]["compute"] / 1e3 / done["result"]["iterations"]
        yield speed_row("one CG step, Poisson 256^3", step, "CuPy", peer, target, ran(done))


def ceiling():
    a = cp.random.random(2**28, "float32")
    seconds = copy_time(a)
    yield Row(
        "device copy of 1 GiB", "", f"copy {duration(seconds)}", f"{2 * a.nbytes / seconds / 1e9:,.0f} GB/s", "", None
    )


if __name__ == "__main__":
    for part in (ceiling, *dense.PARTS, filters, rotations, conjugate_gradients):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            for each in part():
                print(json.dumps(each), flush=True)
            cp.get_default_memory_pool().free_all_blocks()
