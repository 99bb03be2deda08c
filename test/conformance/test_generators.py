import functools

import numpy as np
import pytest
from harness import FLOATING, assert_close, assert_equal, routes
from scipy import io, sparse, stats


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
