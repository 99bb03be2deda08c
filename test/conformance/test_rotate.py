import numpy as np
import pytest
from harness import assert_close, assert_equal, corpus_files, random, routes, wide
from PIL import Image
from scipy import ndimage

rotate_routes = routes("rotate")


def oracle(a, angle, order=1, fill=0.0, keep=False):
    return ndimage.rotate(wide(a), angle, reshape=not keep, order=order, mode="grid-constant", cval=fill)


@rotate_routes
@pytest.mark.parametrize("angle", [30, -5, 45, 123.4, 270.5, 1000])
@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (33, 31), (297, 243)])
def test_equals_scipy(gpukit, route, angle, shape):
    a = random(shape)
    assert_close(gpukit.compute(route, "rotate", a, "--angle", angle), oracle(a, angle), "float32")
    got = gpukit.compute(route, "rotate", a, "--angle", angle, "--keep-size", "--fill", "-3")
    assert_close(got, oracle(a, angle, fill=-3, keep=True))


@rotate_routes
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 6])
def test_depths_and_channels(gpukit, route, dtype, channels):
    a = random((141, 150, channels), dtype)
    got = gpukit.compute(route, "rotate", a, "--angle", 17, "--dims", "YXC")
    assert got.dtype == dtype
    if a.dtype.kind == "f":
        assert_close(got, oracle(a, 17), roundings=32 if dtype == "float32" else 2000)
    else:
        np.testing.assert_allclose(got, oracle(a, 17), rtol=0, atol=0.52)


@rotate_routes
@pytest.mark.parametrize("interp", ["nearest", "bilinear", "bicubic", "lanczos"])
@pytest.mark.parametrize("quarters", [0, 1, 2, 3, -1, 5])
def test_quarter_turns_are_exact(gpukit, route, interp, quarters):
    a = random((134, 171))
    a[3, 4] = np.nan
    assert_equal(
        gpukit.compute(route, "rotate", a, "--angle", 90 * quarters, "--interp", interp), np.rot90(a, quarters)
    )


@rotate_routes
def test_nearest(gpukit, route):
    a = random((141, 151), "uint8")  # odd, or the centre would be a tie
    assert_equal(
        gpukit.compute(route, "rotate", a, "--angle", 21, "--interp", "nearest"), oracle(a, 21, 0).astype("uint8")
    )


@rotate_routes
@pytest.mark.parametrize("interp, error", [("bicubic", 2e-3), ("lanczos", 1e-2)])
def test_higher_orders_follow_a_smooth_function(gpukit, route, interp, error):
    """Bilinear interpolation misses this wave by 2e-2."""
    y, x = np.mgrid[-80:81, -80:81]
    turn = np.exp(1j * np.radians(20))
    got = gpukit.compute(route, "rotate", np.sin(0.4 * x), "--angle", 20, "--keep-size", "--interp", interp)
    expected = np.sin(0.4 * ((x + 1j * y) * turn).real)
    assert np.abs(got - expected)[np.hypot(x, y) < 75].max() < error


@rotate_routes
def test_overshoot_saturates_and_each_channel_has_its_fill(gpukit, route):
    a = np.zeros((20, 20, 3), np.uint8)
    a[:, 10:] = 255
    options = ["rotate", a, "--angle", 10, "--interp", "bicubic", "--fill", "1,2,3"]
    unrounded = gpukit.compute(route, *options, "--dtype", "float32")
    assert unrounded.max() > 256
    assert_equal(gpukit.compute(route, *options), np.rint(unrounded).clip(0, 255).astype("uint8"))
    assert gpukit.report["outputs"][0]["clipped"] == ((np.rint(unrounded) > 255) | (np.rint(unrounded) < 0)).sum()
    np.testing.assert_allclose(unrounded[0, 0], [1, 2, 3], atol=0.2)


@rotate_routes
@corpus_files("images/photos/kodim23.png", "images/photos/brick.png")
@pytest.mark.slow
def test_photographs(gpukit, route, path):
    got = gpukit.compute(route, "rotate", path, "--angle", 30)
    np.testing.assert_allclose(got, oracle(np.asarray(Image.open(path)), 30), rtol=0, atol=0.501)


def test_refusals(gpukit):
    gpukit.fails(2, "rotate", random((4, 4)), saying="--angle")
    gpukit.fails(2, "rotate", random((4, 4)), "--angle", "nan", saying="finite")
    gpukit.fails(2, "rotate", random((4, 4)), "--angle", "1", "--fill", "1,2", saying="1 channel")


@routes("rotate")
@pytest.mark.parametrize("interp", ["bilinear", "bicubic"])
@pytest.mark.parametrize("width", [200, 201])
def test_packed_colour_equals_its_planes(gpukit, route, interp, width):
    a, options = random((190, width, 3), "uint8"), ["--angle", 31, "--keep-size", "--interp", interp]
    planes = np.dstack([gpukit.array("rotate", wide(a[..., c]), *options, "--backend", "cpu") for c in range(3)])
    np.testing.assert_allclose(gpukit.compute(route, "rotate", a, *options), planes.clip(0, 255), rtol=0, atol=0.501)
    assert gpukit.report["outputs"][0]["clipped"] == pytest.approx((abs(planes - 127.5) > 128).sum(), abs=3)


@rotate_routes
@pytest.mark.parametrize("width", range(281, 289))
@pytest.mark.parametrize("channels, dtype", [((), "float32"), ((3,), "uint8")])
def test_rows_at_every_alignment(gpukit, route, width, channels, dtype):
    """Tiles at both sides lie wholly inside the picture, across its edge and wholly outside."""
    a = random((700, width, *channels), dtype)
    got = gpukit.compute(route, "rotate", a, "--angle", 25, "--keep-size", "--fill", 9)
    atol = 0.501 if dtype == "uint8" else 1e-5
    np.testing.assert_allclose(got, oracle(a, 25, fill=9, keep=True), rtol=0, atol=atol)
