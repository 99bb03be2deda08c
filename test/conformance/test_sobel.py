import numpy as np
import pytest
from harness import assert_close, assert_equal, corpus_files, random, routes, wide
from PIL import Image
from scipy import ndimage

sobel_routes = routes("sobel")


def gradients(a, smooth=(1, 2, 1), border="reflect"):
    def along(axis):
        derivative = ndimage.correlate1d(a, [-1, 0, 1], axis, mode=border)
        return ndimage.correlate1d(derivative, smooth, 1 - axis, mode=border)

    return along(1), along(0)


def luma(a):
    if a.ndim == 2:
        return wide(a)
    return wide(a[..., 0]) if a.shape[2] < 3 else a[..., :3] @ np.array([0.299, 0.587, 0.114])


@sobel_routes
@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 300), (17, 129), (597, 43), (1, 4), (70, 4200)])
def test_equals_scipy(gpukit, route, border, shape):
    a = random(shape)
    x, y = (ndimage.sobel(wide(a), axis, mode=border) for axis in (1, 0))
    for part, expected in {"x": x, "y": y, "magnitude": np.hypot(x, y)}.items():
        assert_close(gpukit.compute(route, "sobel", a, "--part", part, "--border", border), expected, "float32")


@sobel_routes
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_depths_and_channels(gpukit, route, dtype, channels):
    a = random((35, 141, channels), dtype)
    result = "float64" if dtype in ("int32", "float64") else "float32"
    assert_close(gpukit.compute(route, "sobel", a), np.hypot(*gradients(luma(a))), result)
    assert_close(gpukit.compute(route, "sobel", a, "--per-channel"), np.hypot(*gradients(wide(a))), result)


@sobel_routes
@pytest.mark.parametrize("operator, smooth", [("scharr", (3, 10, 3)), ("prewitt", (1, 1, 1))])
def test_operators_direction_and_threshold(gpukit, route, operator, smooth):
    a = random((40, 50), "uint8")
    x, y = gradients(wide(a), smooth)
    options = ["sobel", a, "--operator", operator]
    assert_close(np.exp(1j * gpukit.compute(route, *options, "--part", "direction")), np.exp(1j * np.arctan2(y, x)))
    assert_equal(gpukit.compute(route, *options, "--part", "x", "--threshold", "40"), x > 40)


@sobel_routes
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_extreme_values_and_nan(gpukit, route, scale):
    a = random((20, 20)) * np.float32(scale)
    a[9, 9] = np.nan
    x, y = gradients(wide(a))
    assert_close(gpukit.compute(route, "sobel", a), np.hypot(x, y))
    assert_close(gpukit.compute(route, "sobel", a, "--part", "x"), x)


@sobel_routes
@corpus_files("images/photos/kodim08.png", "images/photos/cell.png", "images/photos/spacex_5mp.jpg")
@pytest.mark.slow
def test_photographs(gpukit, route, path):
    assert_close(gpukit.compute(route, "sobel", path), np.hypot(*gradients(luma(np.asarray(Image.open(path))))))


@pytest.mark.parametrize(
    "a, saying",
    [
        (random(9), "H x W"),
        (random((4, 4, 9)), "--per-channel"),
        (random((4, 4), "complex64"), "complex"),
        (random((0, 4)), "nothing"),
    ],
)
def test_refusals(gpukit, a, saying):
    gpukit.fails(2, "sobel", a, "--dims", "YXC", "-q", saying=saying)
