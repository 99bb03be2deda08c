"""NPP's filters and rotations on CuPy arrays. Each function returns the call to time, which returns its result."""

import ctypes
import math
from ctypes import c_double, c_int, c_size_t, c_void_p

import cupy as cp

REPLICATE = 2
INTERPOLATIONS = {"bilinear": 2, "bicubic": 4}


def structure(*types):
    return type("Structure", (ctypes.Structure,), {"_fields_": [(f"f{i}", kind) for i, kind in enumerate(types)]})


Pair, Rectangle = structure(c_int, c_int), structure(*[c_int] * 4)
Context = structure(c_void_p, *[c_int] * 4, c_size_t, *[c_int] * 4)


def call(library, name, out, keep, *arguments):
    """`keep` holds the arrays that the arguments point into."""
    major = cp.cuda.runtime.runtimeGetVersion() // 1000
    function = getattr(ctypes.CDLL(f"lib{library}.so.{major}"), f"{name}_Ctx")
    facts = cp.cuda.runtime.getDeviceProperties(0)
    names = ["multiProcessorCount", "maxThreadsPerMultiProcessor", "maxThreadsPerBlock", "sharedMemPerBlock"]
    context = Context(None, 0, *(facts[name] for name in [*names, "major", "minor"]), 0, 0)

    def run(keep=keep):
        assert function(*arguments, context) == 0
        return out

    return run


def pointer(array):
    return c_void_p(array.data.ptr)


def convolution(a, weights):
    out, size, side = cp.empty_like(a), Pair(a.shape[1], a.shape[0]), len(weights)
    name = "nppiFilterBorder_32f_C1R" if a.ndim == 2 else "nppiFilterBorder32f_8u_C3R"
    source, target = (pointer(a), a.strides[0], size, Pair(0, 0)), (pointer(out), out.strides[0], size)
    kernel = (pointer(weights), Pair(side, side), Pair(side // 2, side // 2))
    return call("nppif", name, out, (a, weights), *source, *target, *kernel, REPLICATE)


def rotation(a, degrees, interpolation):
    """About the centre, into a canvas of the same size. NPP leaves the corners unwritten."""
    out, (height, width) = cp.zeros_like(a), a.shape[:2]
    x, y, cos, sin = (width - 1) / 2, (height - 1) / 2, math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    whole = Rectangle(0, 0, width, height)
    source, target = (pointer(a), Pair(width, height), a.strides[0], whole), (pointer(out), out.strides[0], whole)
    turn = map(c_double, (degrees, x - cos * x - sin * y, y + sin * x - cos * y))
    name = "nppiRotate_32f_C1R" if a.ndim == 2 else "nppiRotate_8u_C3R"
    return call("nppig", name, out, a, *source, *target, *turn, INTERPOLATIONS[interpolation])
