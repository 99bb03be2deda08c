import numpy as np
import pytest
from harness import assert_close, assert_equal, backends, corpus_files, random, routes, wide
from PIL import Image

FILTERS = {
    "nearest": Image.Resampling.NEAREST,
    "area": Image.Resampling.BOX,
    "bilinear": Image.Resampling.BILINEAR,
    "bicubic": Image.Resampling.BICUBIC,
    "lanczos": Image.Resampling.LANCZOS,
}


def by_pillow(a, size, interp="bicubic"):
    """Channel by channel in floats, where Pillow does not round between its passes."""
    planes = np.moveaxis(np.atleast_3d(a).astype("float32"), 2, 0)
    resized = np.dstack([Image.fromarray(plane).resize(size, FILTERS[interp]) for plane in planes])
    return wide(resized.reshape(resized.shape[: a.ndim]))


@routes("resize")
@pytest.mark.parametrize("interp", FILTERS)
@pytest.mark.parametrize("size", [(30, 18), (1, 1), (250, 33), (100, 170), (37, 60)])
def test_equals_pillow(gpukit, route, interp, size):
    a = random((60, 100))
    got = gpukit.compute(route, "resize", a, "--size", "{}x{}".format(*size), "--interp", interp)
    np.testing.assert_allclose(got, by_pillow(a, size, interp), rtol=0, atol=3e-6)


@routes("resize")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float64"])
@pytest.mark.parametrize("channels", [1, 3, 4, 9])
def test_rounds_once_to_its_own_type(gpukit, route, dtype, channels):
    a = random((23, 31, channels), dtype)
    got, expected = gpukit.compute(route, "resize", a, "--scale", "2", "--dims", "YXC"), by_pillow(a, (62, 46))
    assert got.dtype == dtype
    if a.dtype.kind != "f":
        expected = expected.clip(np.iinfo(dtype).min, np.iinfo(dtype).max)
    np.testing.assert_allclose(got, expected, rtol=0, atol=2e-6 if dtype == "float64" else 0.53)


@pytest.mark.parametrize(
    "options, shape",
    [
        ("--fit 50x50", (30, 50)),
        ("--fit 900x120 --enlarge", (120, 200)),
        ("--size 10x", (6, 10)),
        ("--size x7", (7, 12)),
        ("--scale 25%", (15, 25)),
        ("--scale 1e-9", (1, 1)),
    ],
)
def test_sizes(gpukit, options, shape):
    assert gpukit.array("resize", random((60, 100)), *options.split()).shape == shape


@routes("resize")
def test_the_same_size_changes_nothing_and_nan_stays_near(gpukit, route):
    a = random((20, 20))
    a[10, 10] = np.nan
    assert_equal(gpukit.compute(route, "resize", a, "--scale", 1, "--interp", "lanczos"), a)
    assert_close(
        gpukit.compute(route, "resize", a, "--scale", 0.5, "--interp", "area"), a.reshape(10, 2, 10, 2).mean((1, 3))
    )


@routes("resize")
@corpus_files("images/photos/kodim23.png", "images/photos/spacex_5mp.jpg")
@pytest.mark.slow
def test_photographs(gpukit, route, path):
    got = gpukit.compute(route, "resize", path, "--size", "301x200", "--interp", "lanczos")
    expected = by_pillow(np.asarray(Image.open(path)), (301, 200), "lanczos")
    np.testing.assert_allclose(got, expected.clip(0, 255), rtol=0, atol=0.501)


@pytest.mark.parametrize(
    "options, saying",
    [
        ("", "one of"),
        ("--scale 2 --fit 3x3", "one of"),
        ("--size 5", "WxH"),
        ("--scale 0", "above"),
        ("--scale 1e12", "longer"),
    ],
)
def test_refusals(gpukit, options, saying):
    gpukit.fails(2, "resize", random((5, 5)), *options.split(), saying=saying)


@backends
@pytest.mark.parametrize("words", [["resize", "--scale", 2], ["rotate", "--angle", 30, "--interp", "lanczos"]])
def test_a_mask_is_cut_at_half_coverage(gpukit, backend, words):
    mask = np.pad(np.ones((20, 20), bool), 10)
    coverage = gpukit.array(words[0], mask.astype("float32"), *words[1:], "--backend", backend)
    assert_equal(gpukit.array(words[0], mask, *words[1:], "--backend", backend, "--verify"), coverage > 0.5)


@pytest.mark.parametrize("channels", [1, 3, 4, 5])
@pytest.mark.parametrize("size", [(1100, 210), (4200, 37), (90, 333)])
def test_results_of_many_tiles(gpukit, channels, size):
    a = random((100, 700, channels))
    got = gpukit.array("resize", a, "--size", "{}x{}".format(*size), "--dims", "YXC", "--backend", "cpu")
    planes = [Image.fromarray(a[..., c]).resize(size, Image.Resampling.BICUBIC) for c in range(channels)]
    assert_close(got, np.dstack(planes), "float32")
