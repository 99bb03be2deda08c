"""mandelbrot and gen: the commands without an input."""

import functools

import numpy as np
import pytest
from harness import FLOATING, assert_close, assert_equal, routes
from PIL import Image
from scipy import io, sparse, stats


def escape_counts(width, height, centre, zoom, limit):
    spacing = 4 / (zoom * height)
    c_re, c_im = np.meshgrid(
        centre.real + (np.arange(width) - (width - 1) / 2) * spacing,
        centre.imag - (np.arange(height) - (height - 1) / 2) * spacing,
    )
    re, im, counts = np.zeros_like(c_re), np.zeros_like(c_re), np.zeros(c_re.shape, np.uint32)
    with np.errstate(all="ignore"):
        for n in range(1, limit + 1):
            re, im = re * re - im * im + c_re, 2 * re * im + c_im
            counts[(counts == 0) & (re * re + im * im > 4)] = n
    return counts


@routes("mandelbrot")
@pytest.mark.parametrize(
    "width, height, centre, zoom, limit",
    [
        (1, 1, 3 + 0j, 1, 1),
        (97, 61, -0.5 + 0j, 1, 200),
        (33, 17, -0.5 + 0j, 0.5, 3),
        (50, 35, -0.7453 + 0.1127j, 600, 1001),
        (31, 23, -0.743643887037151 + 0.13182590420533j, 1e11, 5000),
    ],
)
def test_counts(gpukit, route, width, height, centre, zoom, limit):
    got = gpukit.compute(
        route,
        "mandelbrot",
        "--size",
        f"{width}x{height}",
        f"--center={centre.real},{centre.imag}",
        "--zoom",
        zoom,
        "--iterations",
        limit,
    )
    assert_equal(got, escape_counts(width, height, centre, zoom, limit))


@routes("mandelbrot")
def test_a_picture_is_black_inside_and_coloured_outside(gpukit, route):
    options = [
        "mandelbrot",
        "--size",
        "90x60",
        "--iterations",
        100,
        "--variant",
        route.variant,
        "--verify",
        "-o",
        "m.png",
    ]
    gpukit.run(*options, "--samples", 1)
    picture = np.asarray(Image.open(gpukit.folder / "m.png"))
    assert_equal(picture.any(axis=2), escape_counts(90, 60, -0.5 + 0j, 1, 100) > 0)
    assert len(np.unique(picture.reshape(-1, 3), axis=0)) > 100
    gpukit.run(*options, "--samples", 3, "--palette", "grey")
    assert np.ptp(np.asarray(Image.open(gpukit.folder / "m.png")), axis=2).max() == 0


@pytest.mark.parametrize(
    "option, saying",
    [
        ("--zoom=0", "positive"),
        ("--zoom=1e20", "double precision"),
        ("--zoom=1e999", "double precision"),
        ("--center=1", "point"),
        ("--size=5", "size"),
    ],
)
def test_views_that_cannot_be_drawn(gpukit, option, saying):
    gpukit.fails(2, "mandelbrot", option, saying=saying)


@routes("gen")
@pytest.mark.parametrize("dtype", [*FLOATING, "int32", "uint8"])
def test_patterns(gpukit, route, dtype):
    expected = {
        "zeros": np.zeros((13, 7)),
        "ones": np.ones((13, 7)),
        "identity": np.eye(13, 7),
        "range": np.arange(91).reshape(13, 7),
    }
    for kind, values in expected.items():
        assert_equal(gpukit.compute(route, "gen", kind, "--shape", "13x7", "--dtype", dtype), values.astype(dtype))


@routes("gen")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("kind, law", [("uniform", "uniform"), ("normal", "norm")])
def test_random_numbers(gpukit, route, dtype, kind, law):
    options = ["gen", kind, "--shape", 50000, "--dtype", dtype, "--seed"]
    got = gpukit.compute(route, *options, 7)
    assert got.dtype == dtype
    assert stats.kstest(got.view(got.real.dtype), law).pvalue > 1e-3
    assert_close(got, gpukit.array(*options, 7, "--backend", "cpu"), roundings=0 if kind == "uniform" else 8)
    assert abs(np.corrcoef(got.real, gpukit.array(*options, 8).real)[0, 1]) < 0.02


@routes("gen")
@pytest.mark.parametrize("grid", [(1,), (9,), (4, 1), (5, 7), (3, 4, 5), (2, 1, 2)])
def test_poisson(gpukit, route, grid):
    gpukit.run(
        "gen", "poisson", "--shape", "x".join(map(str, grid)), "--variant", route.variant, "--verify", "-o", "p.mtx"
    )
    lines = [sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (n, n)) for n in reversed(grid)]
    assert_equal(
        io.mmread(gpukit.folder / "p.mtx", spmatrix=False).toarray(), functools.reduce(sparse.kronsum, lines).toarray()
    )
