"""The tensor-core product, element by element against float64, relative to |A||B|."""

import re

import numpy as np
import pytest
from harness import Route, assert_close, assert_equal, random, routes, wide

tensor = routes("matmul", only=["tensor", "tensor-mma"])
single = pytest.mark.parametrize("dtype", ["float32", "complex64"])
EPS = np.finfo("float32").eps
M, K, N = 200, 520, 300


def errors(got, a, b):
    a, b = wide(a), wide(b)
    return np.abs(got - a @ b) / np.maximum(np.abs(a) @ np.abs(b), np.finfo("float32").tiny)


def powers(count, span, seed=0):
    return (10 ** np.random.default_rng(seed).uniform(-span, span, count)).astype("float32")


@tensor
@single
@pytest.mark.parametrize("m, k, n", [(1, 2, 1), (127, 43, 129), (130, 64, 386), (3, 1031, 2), (2200, 97, 2100)])
@pytest.mark.parametrize("flags", [[], ["--ta"], ["--tb"], ["--ta", "--tb"]])
def test_any_shape(gpukit, route, dtype, m, k, n, flags):
    a, b = random((m, k), dtype), random((k, n), dtype, 1)
    stored = [a.T.copy() if "--ta" in flags else a, b.T.copy() if "--tb" in flags else b]
    assert errors(gpukit.compute(route, "matmul", *stored, *flags), a, b).max() < 3 * EPS
    assert gpukit.report["result"]["arithmetic"] == "split"


@tensor
@single
@pytest.mark.parametrize(
    "left, right",
    [
        ((70,), (70,)),
        ((3, 50, 70), (70, 9)),
        ((9, 70), (3, 70, 131)),
        ((2, 1, 5, 70), (3, 70, 4)),
        ((700, 3, 33), (700, 33, 3)),
    ],
)
def test_vectors_and_batches(gpukit, route, dtype, left, right):
    a = random(left, dtype) * powers(np.prod(left[:-1], dtype=int), 5).reshape(*left[:-1], 1)
    b = random(right, dtype, 1) * powers(np.prod(right[:-2], dtype=int), 5).reshape(
        *right[:-2], *[1] * min(2, len(right))
    )
    assert errors(gpukit.compute(route, "matmul", a, b), a, b).max() < 3 * EPS


SAFE = {
    "normal": lambda a, b: (a, b),
    "positive": lambda a, b: (np.abs(a.view("float32")).view(a.dtype), np.abs(b.view("float32")).view(b.dtype)),
    "scaled rows and columns": lambda a, b: (a * powers(M, 15)[:, None], b * powers(N, 15, 1)),
    "huge and tiny": lambda a, b: (a * np.float32(5e37), b * np.float32(1e-32)),
    "empty rows": lambda a, b: (a * (np.arange(M) % 3 > 0)[:, None], b),
    "half zeros": lambda a, b: (a * (a.real > 0), b),
}


@tensor
@single
@pytest.mark.parametrize("k", [256, 20000])
@pytest.mark.parametrize("case", SAFE)
def test_no_less_accurate_than_float32(gpukit, route, dtype, k, case):
    a, b = SAFE[case](random((M, k), dtype), random((k, N), dtype, 1))
    split = errors(gpukit.compute(route, "matmul", a, b), a, b)
    plain = errors(gpukit.compute(Route("kernel", "register-tiled"), "matmul", a, b), a, b)
    assert split.max() <= plain.max()
    assert np.linalg.norm(split) <= np.linalg.norm(plain)


def with_value(a, value):
    a[7, 9] = value
    return a


UNSAFE = {
    "similarity": (lambda a, b: (a * powers(K, 8), b / powers(K, 8)[:, None]), "span too much|dominate"),
    "outlier that meets a zero": (
        lambda a, b: (with_value(a, 1e12), b * (np.arange(K) != 9)[:, None]),
        "span too much|dominate",
    ),
    "subnormal": (lambda a, b: (a * np.float32(1e-41), b * np.float32(1e30)), "span too much|dominate"),
    "infinity": (lambda a, b: (with_value(a, np.inf), b), "A holds NaN or infinity"),
    "nan": (lambda a, b: (a, with_value(b, np.nan)), "B holds NaN or infinity"),
    "triangular": (lambda a, b: (np.tril(a), b), "nearly empty"),
}


@tensor
@single
@pytest.mark.parametrize("case", UNSAFE)
def test_unsafe_operands_get_plain_arithmetic(gpukit, route, dtype, case):
    make, reason = UNSAFE[case]
    a, b = make(random((M, K), dtype), random((K, N), dtype, 1))
    got = gpukit.array("matmul", a, b, "--variant", route.variant, "--verify")
    assert (gpukit.report["variant"], gpukit.report["result"]["arithmetic"]) == ("register-tiled", "plain")
    assert re.search(reason, gpukit.report["reason"])
    with np.errstate(invalid="ignore"):
        finite = np.isfinite(wide(a) @ b)
        assert_equal(np.isfinite(got), finite)
        assert errors(got, a, b)[finite].max() < 8 * EPS


@tensor
@single
@pytest.mark.parametrize("n", [1, 2, 300])
def test_permutations_keep_every_bit(gpukit, route, dtype, n):
    a = random((n, n), dtype)
    for order in (np.arange(n), np.random.default_rng(0).permutation(n)):
        p = np.eye(n, dtype=dtype)[order]
        assert_equal(gpukit.array("matmul", p, a, "--variant", route.variant), a[order])
        assert_equal(gpukit.array("matmul", a, p, "--tb", "--variant", route.variant), a[:, order])


@pytest.mark.gpu
def test_the_default_choice(gpukit):
    a = random((2048, 2048))
    job = ["--backend", "gpu", "--repeat", 1]
    whole = gpukit.array("matmul", a, a, *job)
    assert gpukit.report["variant"] == "tensor"
    assert_equal(gpukit.array("matmul", a, a, "--variant", "tensor", "--memory-limit", "40M"), whole)
    assert gpukit.report["pieces"] > 2
    gpukit.array("matmul", a, a, *job, "--precision", "ieee")
    assert gpukit.report["variant"] == "cublas"
    assert_equal(gpukit.array("matmul", a, np.eye(2048, dtype="float32"), *job), a)
    assert gpukit.report["variant"] == "cublas"
    a[-1, 1:] = 0  # found only in the last piece
    assert_close(gpukit.array("matmul", a, a, "--variant", "tensor", "--memory-limit", "40M"), wide(a) @ a)
    assert gpukit.report["variant"] == "register-tiled"


@routes("matmul", only=["tensor", "tensor-mma"])
@pytest.mark.parametrize("rest", [1e-10, 3e-4])
def test_a_heavy_diagonal_gives_what_plain_arithmetic_gives(gpukit, route, rest):
    a, b = random((M, K)) * np.float32(rest) + np.eye(M, K, dtype="float32"), random((K, N), seed=1)
    got = gpukit.array("matmul", a, b, "--variant", route.variant, "--verify")
    assert "dominate" in gpukit.report["reason"]
    assert_equal(got, gpukit.array("matmul", a, b, "--variant", "register-tiled"))
