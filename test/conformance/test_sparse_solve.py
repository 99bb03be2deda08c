import json

import numpy as np
import pytest
from harness import FLOATING, assert_equal, corpus_files, random, routes
from scipy import io, sparse
from scipy.sparse import linalg

solve_routes = routes("sparse-solve")


def system(n, dtype, hermitian):
    """Diagonally dominant and badly scaled, with one row and one column that are full."""
    a = sparse.random(n, n, min(1, 4 / n), rng=np.random.default_rng(n), format="lil").astype(dtype)
    a[0, :] = random(n, dtype) / n
    a = a.tocsr()
    a.data *= random(a.nnz, dtype, 1)
    a = a + a.conj().T if hermitian else a
    return (a + sparse.diags(np.asarray(abs(a).sum(axis=1)).ravel() + np.linspace(0.1, 30, n))).tocsr()


def saved(gpukit, matrix):
    io.mmwrite(gpukit.folder / "a.mtx", matrix)
    return "a.mtx"


def residual(a, x, b):
    return np.linalg.norm(b - a @ x) / np.linalg.norm(b)


@solve_routes
@pytest.mark.parametrize("method", ["cg", "bicgstab", "gmres"])
@pytest.mark.parametrize("precond", ["none", "jacobi"])
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("n", [1, 257, 2503])
def test_methods(gpukit, route, method, precond, dtype, n):
    a, b = system(n, dtype, method == "cg"), random(n, dtype)
    x = gpukit.compute(route, "sparse-solve", saved(gpukit, a), b, "--method", method, "--precond", precond)
    result = gpukit.report["result"]
    assert (result["method"], result["precond"], result["converged"]) == (method, precond, True)
    assert residual(a, x, b) <= 1e-8
    assert result["residual"] == pytest.approx(residual(a, x, b), rel=1e-3, abs=1e-14)
    np.testing.assert_allclose(x, linalg.spsolve(a.tocsc(), b), atol=1e-6)


@solve_routes
@pytest.mark.slow
def test_cg_takes_as_many_steps_as_scipy_and_gives_the_same_bits_twice(gpukit, route):
    gpukit.run("gen", "poisson", "--shape", "40x30x20", "-o", "a.mtx")
    a, b, steps = io.mmread(gpukit.folder / "a.mtx", spmatrix=False).tocsr(), random(24000, "float64"), []
    linalg.cg(a, b, rtol=1e-8, callback=steps.append)
    x = gpukit.compute(route, "sparse-solve", "a.mtx", b)
    assert gpukit.report["result"]["method"] == "cg"
    assert abs(gpukit.report["result"]["iterations"] - len(steps)) <= 1
    assert_equal(gpukit.compute(route, "sparse-solve", "a.mtx", b, "--threads", 3), x)


@solve_routes
@pytest.mark.parametrize("dtype", FLOATING)
def test_a_dense_matrix_keeps_its_precision(gpukit, route, dtype):
    a, b = system(60, dtype, False).toarray().astype(dtype), random((60, 1), dtype)
    x = gpukit.compute(route, "sparse-solve", a, b)
    assert x.dtype == dtype
    assert gpukit.report["result"]["residual"] == pytest.approx(residual(a.astype(complex), x, b.ravel()), rel=1e-3)
    assert gpukit.report["result"]["residual"] < 1e-6


@solve_routes
@pytest.mark.parametrize("method", ["cg", "bicgstab", "gmres"])
@pytest.mark.parametrize("scale", [0, 1e-250, 1, 1e250])
def test_an_exact_preconditioner_and_extreme_right_hand_sides(gpukit, route, method, scale):
    diagonal = np.arange(1.0, 6)
    x = gpukit.compute(
        route, "sparse-solve", saved(gpukit, sparse.diags(diagonal)), np.full(5, scale, float), "--method", method
    )
    np.testing.assert_allclose(x, scale / diagonal, rtol=1e-12)


@solve_routes
def test_a_first_guess(gpukit, route):
    a = saved(gpukit, system(50, "float64", False))
    np.testing.assert_allclose(gpukit.compute(route, "sparse-solve", a, "--x0", np.ones(50)), 1)
    assert gpukit.report["result"]["iterations"] == 0
    assert gpukit.report["result"]["error"] == 0


@solve_routes
@pytest.mark.parametrize("method", ["cg", "bicgstab", "gmres"])
def test_the_limit_is_never_a_success(gpukit, route, method):
    gpukit.run("gen", "poisson", "--shape", "100x100", "-o", "a.mtx")
    report = gpukit.json(
        "sparse-solve",
        "a.mtx",
        "--method",
        method,
        "--max-iterations",
        57,
        "--variant",
        route.variant,
        "-o",
        "x.npy",
        code=3,
    )
    assert report["error"]["kind"] == "answer"
    assert (report["result"]["iterations"], report["result"]["converged"]) == (57, False)
    assert gpukit.files() == {"a.mtx"}


@solve_routes
def test_systems_without_an_answer(gpukit, route):
    options = ["--variant", route.variant]
    gpukit.fails(3, "sparse-solve", np.ones((3, 3)), np.arange(3.0), *options, saying="singular")
    gpukit.fails(3, "sparse-solve", np.diag([1.0, 0, 1]), *options, saying="singular: row 2")
    gpukit.fails(2, "sparse-solve", np.diag([1.0, np.nan]), *options, saying="in4.npy holds NaN")
    gpukit.fails(2, "sparse-solve", np.eye(2), np.array([1, np.inf]), *options, saying="in6.npy holds NaN")


def test_shapes_that_do_not_fit(gpukit):
    gpukit.fails(2, "sparse-solve", random((3, 4)), saying="square")
    gpukit.fails(2, "sparse-solve", random((3, 3)), random(4), saying="3 values")


@solve_routes
@corpus_files(
    *(
        f"sparse/{name}.mtx*"
        for name in [
            "1138_bus",
            "LFAT5",
            "bcsstk14",
            "ani4",
            "lap3D_7pt_n20",
            "add32",
            "sherman5",
            "young1c",
            "mhd1280b",
        ]
    )
)
@pytest.mark.slow
def test_real_matrices_are_solved(gpukit, route, path):
    a = io.mmread(path, spmatrix=False).tocsr()
    assert residual(a, gpukit.compute(route, "sparse-solve", path), a @ np.ones(a.shape[0])) <= 1.01e-8


@solve_routes
@corpus_files("sparse/*.mtx*")
@pytest.mark.slow
def test_no_real_matrix_gives_a_false_success(gpukit, route, path):
    a = io.mmread(path, spmatrix=False).tocsr()
    b = random(a.shape[0], "float64")
    process = gpukit.start(
        "sparse-solve",
        path,
        b,
        "--variant",
        route.variant,
        "--max-iterations",
        200,
        "--json",
        "-q",
        "-o",
        "x.npy",
        stdout=-1,
    )
    report = json.loads(process.communicate()[0])
    assert process.returncode in (0, 3)
    assert report["backend"] == route.backend
    if process.returncode == 0:
        assert residual(a, np.load(gpukit.folder / "x.npy"), b) == pytest.approx(
            report["result"]["residual"], rel=0.5, abs=1e-10
        )
        assert report["result"]["residual"] <= 1e-8 or report["result"]["backward_error"] < 2e-15
    else:
        assert "x.npy" not in gpukit.files()
