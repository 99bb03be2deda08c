"""`convolve` on recordings: long kernels, and complex values."""

import numpy as np
import pytest
from harness import assert_close, has_little_shared_memory, random, routes, wide
from scipy import ndimage, signal
from tiling import in_tiles, places

spectral = routes("convolve", only=["segments", "cufft", "fft"])


@spectral
@pytest.mark.parametrize("taps", [32, 1025, 3073])
@pytest.mark.parametrize("shape, axis", [((30001,), 0), ((9000, 3), 0), ((3, 8000), 1), ((3500,), 0)])
@pytest.mark.parametrize("border", ["reflect", "constant", "wrap"])
def test_long_kernels(gpukit, route, taps, shape, axis, border):
    x, kernel = random(shape), random(taps, "float64", 1)
    got = gpukit.compute(route, "convolve", x, "--kernel", kernel, "--axes", axis, "--border", border)
    assert_close(got, ndimage.convolve1d(wide(x), kernel, axis, mode=border), "float32")


@spectral
@pytest.mark.parametrize("mode", ["full", "valid"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
def test_modes_and_types(gpukit, route, mode, dtype):
    x, kernel = random(20000, dtype), random(500, dtype, 1)
    if (route.variant, dtype) == ("segments", "float64") and has_little_shared_memory():
        gpukit.fails(2, "convolve", x, "--kernel", kernel, "--variant", "segments", saying="too little shared memory")
        return
    assert_close(
        gpukit.compute(route, "convolve", x, "--kernel", kernel, "--mode", mode),
        signal.convolve(wide(x), wide(kernel), mode),
        dtype,
    )


@spectral
def test_quiet_stretches_beside_loud_ones_and_gaps(gpukit, route):
    x, kernel = np.abs(random(60000)) + 1, np.hanning(203)[1:-1]
    x[[9000, 22000, 35000, 48000]] = [1e7, 1e30, np.nan, np.inf]
    got = gpukit.compute(route, "convolve", x, "--kernel", kernel)
    np.testing.assert_allclose(got, ndimage.convolve1d(wide(x), kernel), rtol=2e-5)


@routes("convolve", only=["tiled", "cufft", "direct", "fft"])
@pytest.mark.parametrize("types", [("complex64", "float64"), ("float32", "complex128"), ("complex128", "complex128")])
@pytest.mark.parametrize("shape, taps", [((700,), (9,)), ((40, 50), (3, 4)), ((9, 10, 11), (3, 2, 3))])
@pytest.mark.parametrize("correlate", [False, True])
def test_complex_values(gpukit, route, types, shape, taps, correlate):
    x, kernel = random(shape, types[0]), random(taps, types[1], 1)
    got = gpukit.compute(route, "convolve", x, "--kernel", kernel, *["--correlate"] * correlate)
    assert_close(
        got,
        (ndimage.correlate if correlate else ndimage.convolve)(wide(x), kernel),
        np.result_type(types[0], "complex64"),
    )


def test_named_and_normalised_kernels_on_complex_values(gpukit):
    x, kernel = random((30, 40), "complex64"), random((3, 3), "complex128", 1)
    assert_close(
        gpukit.array("convolve", x, "--kernel", "gaussian:1.5", "--verify"), ndimage.gaussian_filter(wide(x), 1.5)
    )
    assert_close(
        gpukit.array("convolve", x, "--kernel", kernel, "--normalize"), ndimage.convolve(wide(x), kernel / kernel.sum())
    )
    gpukit.fails(2, "convolve", x, "--kernel", "box:3", "--fill", 1, saying="complex")


@places
def test_complex_values_in_tiles(gpukit, rig, where):
    x, kernel = random(100_000, "complex64"), random(21, "complex128", 1)
    assert_close(in_tiles(gpukit, rig, where, "convolve", x, "--kernel", kernel), ndimage.convolve1d(wide(x), kernel))
