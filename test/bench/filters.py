"""Filters and rotations on resident data."""

import functools

import cupy as cp
import npp
import numpy as np
from cupyx.scipy import ndimage, signal
from measure import generate
from on_card import copy_time, device_time, row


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
