import numpy as np
import pytest
from harness import Route, assert_close, backends, corpus_files, random, routes, wide
from PIL import Image
from scipy import ndimage, signal

BORDERS = ["reflect", "mirror", "nearest", "wrap", "constant"]
SEPARABLE = ["separable", "two-pass"]


def kernel_for(route, shape):
    if route.variant in SEPARABLE:
        return np.outer(random(shape[0], "float64", 1), random(shape[1], "float64", 2))
    return random(shape, "float64", 1)


def over_channels(kernel, picture):
    return kernel.reshape(kernel.shape + (1,) * (picture.ndim - kernel.ndim))


@routes("convolve")
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [(3, 3), (5, 5), (2, 4), (1, 7), (11, 1), (19, 70)])
def test_borders_and_sizes(gpukit, route, border, size):
    a, kernel = random((67, 259)), kernel_for(route, size)
    fill = ["--fill", "2.5"] if border == "constant" else []
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border, *fill)
    assert_close(got, ndimage.convolve(wide(a), kernel, mode=border, cval=2.5), "float32")


@routes("convolve")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 70])
@pytest.mark.parametrize("size", [(3, 3), (4, 25)])
def test_depths_and_channels(gpukit, route, dtype, channels, size):
    a, kernel = random((37, 53, channels), dtype), kernel_for(route, size)
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--correlate")
    assert_close(
        got, ndimage.correlate(wide(a), over_channels(kernel, a)), "float64" if dtype == "float64" else "float32"
    )


@routes("convolve")
@pytest.mark.parametrize(
    "border, padding", [("reflect", "symmetric"), ("mirror", "reflect"), ("nearest", "edge"), ("wrap", "wrap")]
)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3)])
def test_a_kernel_larger_than_the_picture(gpukit, route, border, padding, shape):
    a, kernel = random(shape, "float64"), kernel_for(route, (15, 15))
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border)
    assert_close(got, signal.convolve2d(np.pad(a, 7, padding), kernel, "valid"), roundings=256)


@routes("convolve")
@pytest.mark.parametrize("mode", ["full", "valid"])
@pytest.mark.parametrize("size", [(3, 3), (4, 6), (40, 41)])
def test_modes(gpukit, route, mode, size):
    a, kernel = random((33, 29)), kernel_for(route, size)
    assert_close(
        gpukit.compute(route, "convolve", a, "--kernel", kernel, "--mode", mode), signal.convolve(wide(a), kernel, mode)
    )


@routes("convolve")
def test_signals_and_kernels_of_lower_rank(gpukit, route):
    kernel = random(6, "float64", 1)
    for a in (random(5003), random((40, 9))):
        assert_close(
            gpukit.compute(route, "convolve", a, "--kernel", kernel), ndimage.convolve1d(wide(a), kernel, axis=0)
        )


def stencil(weights):
    return lambda a: ndimage.convolve(a, np.array(weights, float))


NAMED = {
    "gaussian:1.7": lambda a: ndimage.gaussian_filter(a, 1.7),
    "gaussian:9": lambda a: ndimage.gaussian_filter(a, 9),
    "box:5": lambda a: ndimage.uniform_filter(a, 5),
    "box:4": stencil(np.ones((4, 4)) / 16),
    "laplacian": ndimage.laplace,
    "sharpen": lambda a: a - ndimage.laplace(a),
    "unsharp:2": lambda a: 2 * a - ndimage.gaussian_filter(a, 2),
    "-1,0,2;3,4,5": stencil([[-1, 0, 2], [3, 4, 5]]),
    "1 2 4": stencil([[1, 2, 4]]),
    "1;2;4": stencil([[1], [2], [4]]),
}


@backends
@pytest.mark.parametrize("kernel", NAMED)
def test_named_and_literal_kernels(gpukit, backend, kernel):
    a = random((90, 101))
    assert_close(gpukit.array("convolve", a, "--kernel", kernel, "--backend", backend), NAMED[kernel](wide(a)))


@routes("convolve", without=["cufft"])
@pytest.mark.parametrize("side", [3, 7])
def test_nan_spoils_only_its_neighbourhood(gpukit, route, side):
    a, kernel = random((40, 41)), kernel_for(route, (side, side))
    a[20, 20], kernel[0] = np.nan, 0
    assert_close(gpukit.compute(route, "convolve", a, "--kernel", kernel), ndimage.convolve(wide(a), kernel))


@pytest.mark.gpu
def test_a_transform_declines_nan(gpukit):
    a = random((1500, 1500))
    a[5, 5] = np.nan
    gpukit.fails(2, "convolve", a, "--kernel", "box:3", "--backend", "library", "-o", "x.npy", saying="NaN")
    got = gpukit.array("convolve", a, "--kernel", random((61, 61)), "--backend", "gpu", "--repeat", 1)
    assert Route(gpukit.report["backend"], gpukit.report["variant"]) == Route("kernel", "tiled")
    assert "cufft could not run" in gpukit.report["reason"]
    assert np.isnan(got).sum() == 36 * 36


@routes("convolve")
@corpus_files("images/photos/kodim23.png", "images/photos/coins.png", "images/photos/hubble_deep_field.jpg")
@pytest.mark.slow
def test_photographs(gpukit, route, path):
    a = wide(np.asarray(Image.open(path)))
    assert_close(
        gpukit.compute(route, "convolve", path, "--kernel", "gaussian:2"), ndimage.gaussian_filter(a, 2, axes=(0, 1))
    )


@routes("convolve", only=["tiled", "direct"])
@pytest.mark.slow
def test_taller_than_a_grid(gpukit, route):
    a = random((65537 * 16, 2), "uint8")
    assert_close(gpukit.compute(route, "convolve", a, "--kernel", "laplacian"), ndimage.laplace(wide(a)))


@pytest.mark.parametrize(
    "options, code, saying",
    [
        (["--kernel", "laplacian", "--normalize"], 2, "sum to zero"),
        (["--kernel", "1,2;3"], 2, "row 2"),
        (["--kernel", "gaussian:-1"], 2, "sigma"),
        (["--kernel", "gaussian:1e9"], 2, "at most"),
        (["--kernel", "gausian:2"], 1, "gaussian:SIGMA"),
        ([], 2, "--kernel"),
        (["--kernel", "laplacian", "--variant", "two-pass"], 2, "not the product"),
    ],
)
def test_refusals(gpukit, options, code, saying):
    gpukit.fails(code, "convolve", random((5, 5)), *options, saying=saying)


def test_normalize(gpukit):
    a = random((9, 9))
    assert_close(
        gpukit.array("convolve", a, "--kernel", "1,2;3,4", "--normalize"), stencil([[0.1, 0.2], [0.3, 0.4]])(wide(a))
    )
