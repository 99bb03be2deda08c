import numpy as np
import pytest
from expressions import bind, evaluate
from harness import assert_equal, backends, random, routes, wide

every_route = routes("eval")


@every_route
@pytest.mark.parametrize("shape", [(1, 1, 1), (3, 5, 7), (40, 33, 64), (2, 70001, 3), (3, 1, 200000), (700, 2, 600)])
@pytest.mark.parametrize("axis", [None, 0, 1, -1, (0, 2), (0, 1)])
def test_reductions_along_any_axes(gpukit, route, shape, axis):
    a = random(shape, "float32") + 3
    names = ["sum", "mean", "std", "min", "max", "median"] + ([] if isinstance(axis, tuple) else ["argmax"])
    got = evaluate(gpukit, route, "[" + ", ".join(f"{name}(a, axis={axis})" for name in names) + "]", a=a)
    np.testing.assert_allclose(got, [getattr(np, name)(wide(a), axis=axis) for name in names], rtol=1e-7)


@every_route
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("axis", [0, 1])
def test_reductions_and_nan(gpukit, route, axis):
    a = random((90, 70), "float64").round(1)
    a[random(a.shape, "float64", 1) > 2.2], a[3], a[:, 5], a[7, 7] = np.nan, np.nan, -np.nan, np.inf
    for b in (a, a[8:, 8:]):
        calls = [
            f"{name}(a, axis={axis})"
            for name in ["sum", "min", "max", "argmin", "argmax", "median", "ptp", "any", "all", "count_nonzero"]
        ]
        calls += [f"nan{name}(a, axis={axis})" for name in ["sum", "prod", "mean", "std", "min", "max", "median"]]
        calls += [f"nanpercentile(a, 37.5, axis={axis})", f"var(a, axis={axis}, ddof=1)"]
        got = evaluate(gpukit, route, f"[{', '.join(calls)}]", a=b)
        for row, call in zip(got, calls, strict=True):
            np.testing.assert_allclose(
                row, eval(f"np.{call}", {"np": np, "a": b}), rtol=1e-12, atol=1e-13, err_msg=call
            )


@every_route
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_product_does_not_overflow_on_the_way(gpukit, route, dtype):
    a = np.tile([2.0**600, 2.0**-600], 50000).astype(dtype)
    for values, expected in [
        (a, 1),
        (np.sort(a), 1),
        (np.append(a[::2], 0), 0),
        (a[1::2], 0),
        (np.abs(a[::2]), np.inf),
    ]:
        assert evaluate(gpukit, route, "prod(a)", a=values) == expected


@backends
@pytest.mark.slow
def test_sums_of_2_to_the_30_values(gpukit, backend):
    count = 2**30
    got = gpukit.array(
        "eval", "[sum(float32(i0 * 0 + 0.1)), sum(i0 * 0 + 0.1), sum(i0)]", "--shape", count, "--backend", backend
    )
    assert_equal(got, np.array([count * float(np.float32(0.1)), count * 0.1, count * (count - 1) / 2]))


@every_route
def test_empty_arrays(gpukit, route):
    a = np.zeros((0, 3), "float32")
    assert_equal(evaluate(gpukit, route, "a + 1", a=a), a)
    assert_equal(
        evaluate(gpukit, route, "[sum(a, axis=0), prod(a, axis=0), all(a, axis=0)]", a=a),
        np.float32([[0] * 3, [1] * 3, [1] * 3]),
    )


def test_the_result_does_not_depend_on_the_threads(gpukit):
    names = bind(gpukit, a=random(900001, "float64"))
    first, second = (
        gpukit.array("eval", "sin(a) / sum(a)", *names, "--backend", "cpu", "--threads", n) for n in (1, 5)
    )
    assert_equal(first, second)
