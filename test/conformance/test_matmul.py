import numpy as np
import pytest
from harness import FLOATING, assert_close, assert_equal, backends, random, routes, wide


@routes("matmul")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("m, k, n", [(1, 1, 1), (127, 43, 129), (132, 260, 256), (597, 7, 33), (3, 1031, 2)])
def test_awkward_sizes(gpukit, route, dtype, m, k, n):
    a, b = random((m, k), dtype), random((k, n), dtype, 1)
    assert_close(gpukit.compute(route, "matmul", a, b), wide(a) @ wide(b), dtype)


@routes("matmul")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("m, k, n", [(131, 19, 70), (136, 20, 260)])
@pytest.mark.parametrize("flags", [["--ta"], ["--tb"], ["--ta", "--tb"]])
def test_transposed_operands(gpukit, route, dtype, m, k, n, flags):
    a, b = random((m, k), dtype), random((k, n), dtype, 1)
    stored = [a.T.copy() if "--ta" in flags else a, b.T.copy() if "--tb" in flags else b]
    assert_close(gpukit.compute(route, "matmul", *stored, *flags), wide(a) @ wide(b), dtype)


@routes("matmul")
@pytest.mark.parametrize(
    "left, right",
    [
        ((9,), (9,)),
        ((9,), (9, 4)),
        ((5, 9), (9,)),
        ((3, 5, 8), (8, 4)),
        ((5, 9), (3, 9, 4)),
        ((9,), (3, 9, 4)),
        ((2, 1, 5, 7), (3, 7, 4)),
        ((2, 3, 1, 4, 4), (2, 3, 2, 4, 4)),
        ((70000, 2, 2), (70000, 2, 2)),
        ((4, 0), (0, 3)),
        ((0, 4), (4, 3)),
    ],
)
def test_vectors_and_batches(gpukit, route, left, right):
    a, b = random(left), random(right, seed=1)
    assert_close(gpukit.compute(route, "matmul", a, b), np.asarray(wide(a) @ wide(b)), "float32")


@routes("matmul")
def test_nan_and_infinity_stay_in_their_rows(gpukit, route):
    a, b = random((33, 13)), random((13, 35), seed=1)
    a[3, 12], a[7, 0] = np.nan, np.inf
    assert_close(gpukit.compute(route, "matmul", a, b), np.einsum("ik,kj", wide(a), wide(b)))


@backends
@pytest.mark.parametrize(
    "left, right",
    [
        ("float32", "float64"),
        ("float64", "complex64"),
        ("uint8", "float32"),
        ("int32", "float32"),
        ("float16", "float16"),
    ],
)
def test_types_promote_as_in_numpy(gpukit, backend, left, right):
    a, b = random((5, 6), left), random((6, 4), right, 1)
    assert_close(gpukit.array("matmul", a, b, "--backend", backend), wide(a) @ wide(b), (a @ b).dtype, roundings=4)


def test_integers_are_exact_and_never_wrap(gpukit):
    a = np.array([[2**31 + 1, 3]], np.int64)
    assert_equal(gpukit.array("matmul", a, a, "--tb"), np.array([[(2**31 + 1) ** 2 + 9]]))
    assert_equal(gpukit.array("matmul", np.full((1, 2), 200, np.uint8), np.full(2, 200, np.uint8)), np.array([80000]))
    gpukit.fails(3, "matmul", a * 4, a, "--tb", saying="overflows")
    gpukit.fails(3, "matmul", np.array([2**63], np.uint64), np.array([1], np.uint64), saying="overflow")


def test_a_scalar_is_in_the_report(gpukit):
    assert gpukit.json("matmul", np.arange(4.0), np.arange(4.0))["result"]["value"] == 14


def test_shapes_that_do_not_fit(gpukit):
    gpukit.fails(
        2, "matmul", random((30, 20)), random((30, 5)), saying=r"in1.npy is 30 x 20 and in2.npy is 30 x 5.*--ta\?"
    )
    gpukit.fails(2, "matmul", random((2, 3, 3)), random((4, 3, 3)), saying="leading axes")


def test_threads_do_not_change_the_bits(gpukit):
    a = random((700, 700))
    one, many = (gpukit.array("matmul", a, a, "--variant", "openblas", "--threads", n) for n in (1, 5))
    assert_equal(one, many)
