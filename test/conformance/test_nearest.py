import numpy as np
import pytest
from harness import assert_close, assert_equal, random, routes, wide
from scipy.spatial.distance import cdist


def search(gpukit, route, *arguments):
    indices = gpukit.compute(route, "nearest", *arguments, "-o", "distances=d.npy")
    return indices, np.load(gpukit.folder / "d.npy")


def assert_exact(gpukit, route, queries, points, count, metric="l2"):
    alone = points is None
    q, p = wide(queries), wide(queries if alone else points)
    table = -q @ p.T if metric == "dot" else cdist(q, p, {"l2": "euclidean"}.get(metric, metric))
    if alone:
        np.fill_diagonal(table, np.inf)
    expected = np.argsort(table, axis=1, kind="stable")[:, :count]
    indices, distances = search(
        gpukit, route, queries, *([] if alone else [points]), "--count", count, "--metric", metric
    )
    assert_equal(indices, expected)
    values = np.take_along_axis(table, expected, 1) * (-1 if metric == "dot" else 1)
    assert_close(distances, values, "float32" if queries.dtype == "float32" else "float64")


@routes("nearest")
@pytest.mark.parametrize("metric", ["l2", "cosine", "dot"])
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_against_scipy(gpukit, route, metric, dtype):
    points = random((700, 19), dtype)
    assert_exact(gpukit, route, random((131, 19), dtype, 1), points, 7, metric)
    assert_exact(gpukit, route, random((3, 19), dtype, 1), points, 700, metric)
    assert_exact(gpukit, route, points[:90], None, 89, metric)


@routes("nearest")
def test_several_tiles(gpukit, route):
    assert_exact(gpukit, route, random((1100, 2), seed=1), random((8000, 2)), 3)


@routes("nearest")
def test_several_blocks_of_queries(gpukit, route):
    assert_exact(gpukit, route, random((17000, 5), seed=1), random((300, 5)), 2)


@routes("nearest")
@pytest.mark.parametrize("width", [64, 65, 450])
def test_long_rows(gpukit, route, width):
    assert_exact(gpukit, route, random((140, width), seed=1), random((1500, width)), 10)


@routes("nearest")
@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_roundings_that_all_lean_one_way(gpukit, route, metric):
    """Every value lies just short of halfway between two of float16, and the points differ by far less than that."""
    signs = np.resize([1, -1], (512, 1))
    points = signs * (1 + 2.0**-11 - 2.0**-16 * np.random.default_rng(0).random((512, 100)))
    points = np.concatenate([points, -points[::-1]])[np.random.default_rng(1).permutation(1024)]
    assert_exact(gpukit, route, points[:40], points, 6, metric)


@routes("nearest")
@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_one_point_dwarfs_the_others(gpukit, route, metric):
    points = random((900, 8))
    points[1] *= 1e11
    assert_exact(gpukit, route, random((50, 8), seed=1), points, 5, metric)


@routes("nearest")
@pytest.mark.parametrize("dtype, offset", [("float32", 1e4), ("float64", 1e12)])
def test_far_from_the_origin_and_from_each_other(gpukit, route, dtype, offset):
    points = random((600, 24), "float64") + offset * np.resize([1, -1, 3], 600)[:, None]
    assert_exact(gpukit, route, points.astype(dtype), None, 5)


@routes("nearest")
@pytest.mark.parametrize("dtype, power", [("float32", 100), ("float32", -100), ("float64", 900), ("float64", -900)])
def test_squares_that_are_out_of_range(gpukit, route, dtype, power):
    points = random((100, 5), dtype)
    indices, distances = search(gpukit, route, points, "--count", 4)
    scaled = search(gpukit, route, np.ldexp(points, power), "--count", 4)
    assert_equal(scaled[0], indices)
    assert_equal(scaled[1], np.ldexp(distances, power))


@routes("nearest")
@pytest.mark.parametrize("metric", ["l2", "dot"])
def test_ties_go_to_the_earlier_point(gpukit, route, metric):
    points = np.random.default_rng(0).integers(0, 3, (300, 3)).astype("uint8")
    assert_exact(gpukit, route, points, None, 20, metric)
    assert_exact(gpukit, route, points[:2] * 0, points * 0, 9, metric)


def test_the_distances_are_never_all_stored(gpukit):
    points = random((6000, 2))  # all distances would take 144 MB
    limited = gpukit.array("nearest", points, "--count", 1, "--backend", "cpu", "--host-memory-limit", "24M")
    assert_equal(limited[:50, 0], np.argsort(cdist(points[:50], points), axis=1)[:, 1])


@routes("nearest")
def test_bad_input(gpukit, route):
    a, options = random((5, 3)), ("--count", 1, "--variant", route.variant)
    gpukit.fails(2, "nearest", a, "--count", 5, saying="--count can be 4 at most")
    gpukit.fails(2, "nearest", a, a[:, :2], *options, saying="rows must have the same length")
    gpukit.fails(2, "nearest", a[0], a, *options, saying="a row for each point")
    gpukit.fails(2, "nearest", a * 1j, *options, saying="complex")
    a[3] = 0
    gpukit.fails(2, "nearest", a, *options, "--metric", "cosine", saying="row 3 of .* is zero")
    a[2, 1] = np.nan
    gpukit.fails(2, "nearest", a, *options, saying="row 2 of .* NaN")
