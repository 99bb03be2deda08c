import numpy as np
import pytest
from harness import assert_close, assert_equal, random, routes, wide
from scipy import ndimage, special
from skimage import restoration

LOPSIDED = np.abs(random((4, 5), "float64", seed=3)) + 0.1


def by_matrix(observed, psf, iterations, border):
    """With the blur as a dense matrix, whose transpose is surely its adjoint."""
    units = np.eye(observed.size).reshape(-1, *observed.shape)
    blur = np.stack([ndimage.convolve(unit, psf / psf.sum(), mode=border).ravel() for unit in units], axis=1)
    seen = np.maximum(wide(observed).ravel(), 0)
    estimate = np.full(seen.size, seen.mean())
    for _ in range(iterations):
        estimate *= blur.T @ (seen / (blur @ estimate)) / blur.sum(axis=0)
    return estimate.reshape(observed.shape)


@routes("deconvolve")
@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize(
    ("shape", "psf", "dtype"),
    [
        ((19, 22), LOPSIDED, "uint16"),
        ((18, 20), LOPSIDED.T, "float64"),
        ((6, 7, 9), np.abs(random((3, 2, 4))), "float32"),
        ((37, 4, 6), np.abs(random((18, 2, 3))), "float32"),
        ((19, 1, 8), np.abs(random((5, 1, 2))), "float64"),
        ((54, 3, 4), np.abs(random((49, 2, 1))), "float32"),
    ],
)
def test_borders(gpukit, route, border, shape, psf, dtype):
    a = random(shape, dtype) + (0 if dtype == "uint16" else 2)
    got = gpukit.compute(route, "deconvolve", a, "--psf", psf, "--iterations", 6, "--border", border)
    assert_close(got, by_matrix(a, wide(psf), 6, border), "float64" if dtype == "float64" else "float32", roundings=128)


@routes("deconvolve")
def test_away_from_the_edges_it_equals_scikit_image(gpukit, route):
    a, psf = random((90, 110), "uint8"), LOPSIDED[:3] / LOPSIDED[:3].sum()
    expected = restoration.richardson_lucy(wide(a), psf, 5, clip=False)
    got = gpukit.compute(route, "deconvolve", a, "--psf", psf, "--iterations", 5)
    assert_close(got[21:-21, 21:-21], expected[21:-21, 21:-21], roundings=128)


@routes("deconvolve")
def test_acceleration_saves_steps(gpukit, route):
    blurred = ndimage.gaussian_filter(2 + 500.0 * (random((96, 96)) > 2.3), 2).astype("float32")

    def misfit(*options):
        got = gpukit.compute(route, "deconvolve", blurred, "--psf", "gaussian:2", "--iterations", *options)
        assert got.min() > 0
        return special.kl_div(blurred, ndimage.gaussian_filter(wide(got), 2)).sum()

    assert misfit(20, "--accelerate") < misfit(50) < misfit(20)


@routes("deconvolve")
def test_channels_planes_and_units(gpukit, route):
    a = np.abs(random((5, 2, 8, 9))) + 1
    words = ["deconvolve", a, "--dims", "ZCYX", "--spacing", "2,0.5,0.5um", "--iterations", 3, "--psf"]
    got = gpukit.compute(route, *words, "gaussian:0.5um")
    z, y, x = np.ogrid[-1:2, -4:5, -4:5]
    assert_close(got[:, 1], by_matrix(a[:, 1], np.exp(-(16 * z**2 + y**2 + x**2) / 2), 3, "reflect"), roundings=128)
    assert_close(
        gpukit.compute(route, *words, LOPSIDED)[3, 0], by_matrix(a[3, 0], LOPSIDED, 3, "reflect"), roundings=128
    )
    assert gpukit.json(*words, "box:3", "then", "info")["result"]["spacing"] == [2, None, 0.5, 0.5]


@routes("deconvolve")
def test_awkward_inputs(gpukit, route):
    def run(a, psf):
        return gpukit.compute(route, "deconvolve", a, "--psf", psf, "--iterations", 3)

    assert_equal(run(np.zeros((5, 6), "uint8"), "gaussian:1"), np.zeros((5, 6), "float32"))
    assert_close(run(np.full((3, 2), 1e-30, "float32"), "gaussian:3"), np.full((3, 2), 1e-30))
    point = np.zeros((31, 33), "float32")
    point[15, 16] = 1e20
    assert run(point, "gaussian:1").sum() == pytest.approx(1e20, rel=1e-4)
    a = np.abs(random((20, 30))) + 1
    words = ["deconvolve", a, "--psf", "0,0,0,0,1", "--iterations", 3, "--border", "constant"]
    assert_close(gpukit.compute(route, *words)[:, :-2], wide(a[:, 2:]))  # no element lights the first two columns
    line = np.abs(random(40001)) + 1
    assert run(line, "1,2,1").sum() == pytest.approx(line.sum(), rel=1e-5)


def test_refusals(gpukit):
    a = np.ones((300, 300), "float32")
    gpukit.fails(2, "deconvolve", a, "--psf", "box:3", saying="--iterations")
    words = ["deconvolve", a, "--iterations", 2, "--psf"]
    gpukit.fails(2, *words, "gaussian", saying="--psf gaussian: it needs a size")
    gpukit.fails(2, *words, "sharpen", saying="cannot have negative weights")
    gpukit.fails(2, *words, "0,0;0,0", saying="all zeros")
    gpukit.fails(2, *words, np.ones((3, 3, 3)), saying="2 axes to deconvolve, but --psf is 3 x 3 x 3")
    gpukit.fails(1, *words, "box:3", "--backend", "cpu", "--host-memory-limit", "600K", saying=r"about 3\.\d+ MiB")
    a[0, 0] = np.nan
    gpukit.fails(3, *words, "box:3", saying="NaN.*isfinite")
