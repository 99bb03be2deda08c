"""Sparse matrices as they are typed, generated and passed from stage to stage."""

import numpy as np
import pytest
import structures
from harness import assert_close, assert_equal, random, routes
from scipy import io, sparse


def matrix(shape, dtype="float64", seed=0):
    a = sparse.random(*shape, 0.1, rng=np.random.default_rng(seed), format="csr")
    return sparse.csr_array((random(a.nnz, dtype, seed), a.indices, a.indptr), shape)


def save(gpukit, **matrices):
    for name, each in matrices.items():
        sparse.save_npz(gpukit.folder / f"{name}.npz", each)


def sparse_result(gpukit, *words):
    gpukit.run(*words, "--verify", "-o", "out.npz")
    result = sparse.load_npz(gpukit.folder / "out.npz")
    assert result.has_canonical_format
    return result


JOBS = {
    "transpose a.npz --conjugate": lambda a, b: a.conj().T,
    "matmul a.npz b.npz --ta": lambda a, b: a.T @ b,
    "matmul a.npz b.npz --tb": lambda a, b: a @ b.T,
    "transpose a.npz then matmul b.npz": lambda a, b: a.T @ b,
    "eval k**2*a-(b+a)/4 a=a.npz b=b.npz k=3": lambda a, b: 9 * a - (b + a) / 4,
    "eval -a*b a=a.npz b=b.npz": lambda a, b: -a * b,
}


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
def test_results_are_written_densely_unless_asked(gpukit, job, dtype):
    a, b = matrix((300, 41), dtype), matrix((300, 41), dtype, 1)
    save(gpukit, a=a, b=b)
    expected = JOBS[job](a.toarray(), b.toarray())
    assert_close(sparse_result(gpukit, *job.split(), "--sparse").toarray(), expected, dtype)
    gpukit.run(*job.split(), "-o", "dense.npz")
    assert_close(np.load(gpukit.folder / "dense.npz")["arr_0"], expected, dtype)


def test_integer_products_are_exact(gpukit):
    a = matrix((60, 60), "int16")
    save(gpukit, a=a)
    assert_equal(sparse_result(gpukit, "matmul", "a.npz", "a.npz", "--sparse").toarray(), (a.astype(int) @ a).toarray())


def test_a_result_that_would_not_fit_stays_sparse(gpukit):
    n = 2**20
    a = sparse.csr_array(([1.0, 2, 3], ([0, 5, n - 1], [5, n - 1, 7])), (n, n))
    save(gpukit, a=a)
    got = sparse_result(gpukit, "transpose", "a.npz", "then", "eval", "x+2*a", "a=a.npz", "then", "matmul", "a.npz")
    assert abs(got - (a.T + 2 * a) @ a).max() == 0


@pytest.mark.parametrize(
    "text", ["a+1", "a/0", "a*inf", "a/a", "a**0", "exp(a)", "a-mean(a)", "a*1e308*10+a*(1e308*10)"]
)
def test_formulas_that_fill_the_gaps(gpukit, text):
    save(gpukit, a=matrix((9, 8)))
    np.save(gpukit.folder / "a.npy", matrix((9, 8)).toarray())
    assert_equal(gpukit.array("eval", text, "a=a.npz"), gpukit.array("eval", text, "a=a.npy"))


def test_a_sum_can_be_solved_for(gpukit):
    gpukit.run("gen", "elasticity", "--shape", "4x2x2", "-o", "k.npz", "-o", "mass=m.npz")
    k, m = (sparse.load_npz(gpukit.folder / name).toarray() for name in ("k.npz", "m.npz"))
    b = random(len(k), "float64")
    x = gpukit.array("eval", "k - 0.3*m", "k=k.npz", "m=m.npz", "then", "sparse-solve", b)
    np.testing.assert_allclose(x, np.linalg.solve(k - 0.3 * m, b), atol=1e-9)


def test_a_dense_result_can_be_written_sparse(gpukit):
    gpukit.run("gen", "identity", "--shape", 900, "--sparse", "--host-memory-limit", "16M", "-o", "a.mtx")
    assert io.mmread(gpukit.folder / "a.mtx", spmatrix=False).nnz == 900


@routes("gen")
@pytest.mark.parametrize("bricks", [(1, 1, 1), (3, 2, 4)])
def test_elasticity_equals_scikit_fem(gpukit, route, bricks):
    shape = "x".join(map(str, bricks))
    outputs = ["-o", "k.npz", "-o", "mass=m.npz", "-o", "coordinates=nodes.npy"]
    gpukit.run("gen", "elasticity", "--shape", shape, "--variant", route.variant, "--verify", *outputs)
    basis, *expected = structures.solid(bricks)
    number_of = {tuple(point): i for i, point in enumerate(basis.mesh.p.T)}
    nodes = [number_of[tuple(point)] for point in np.load(gpukit.folder / "nodes.npy")]
    assert sorted(nodes) == list(np.flatnonzero(basis.mesh.p[0] > 0))
    kept = basis.nodal_dofs[:, nodes].T.ravel()
    for name, whole in zip(("k.npz", "m.npz"), expected, strict=True):
        assert_close(sparse.load_npz(gpukit.folder / name).toarray(), whole.toarray()[np.ix_(kept, kept)], "float64")


@pytest.mark.parametrize("shape", ["4x4", "0x2x2", "2000x2000x2000"])
def test_blocks_that_cannot_be_made(gpukit, shape):
    gpukit.fails(2, "gen", "elasticity", "--shape", shape, saying="three extents")


WHOLE = np.array([[4, 1.5, 0], [1.5, 3, -2], [0, -2, 0]])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("k.txt", "1 1 4\n1 2 1.5\n2 2 3\n2 3 -2\n"),
        ("k.mtx", "1,1, 4.0E+00\r\n2,1, 1.5E+00\r\n2,2, 3.0E+00\r\n3,2,-2.0E+00\r\n"),
        ("k.csv", "row;column;value\n2;2;1\n1;2;1,5\n2;3;-2\n1;1;4\n2;2;2\n"),
        ("k.dat", "% both\n1.0e0 1.0e0 4\n1 2 1.5\n2 1 1.5\n2 2 3\n2 3 -2\n3 2 -2\n"),
        ("k.mtx", "%%MatrixMarket matrix coordinate real general\n3 3 4\n1 1 4\n2 1 1.5\n2 2 3\n3 2 -2\n"),
        ("k.mtx", "%%MatrixMarket matrix coordinate real symmetric\n3 3 4\n1 1 4\n2 1 1.5\n2 2 3\n3 2 -2\n"),
    ],
)
def test_one_triangle_as_triplets(gpukit, name, text):
    gpukit.write(name, text)
    assert_equal(gpukit.array("convert", name, "--triplets", "--symmetric"), WHOLE)
    loads = gpukit.write("f.txt", "0.5 1.5 2\n-1.25 0.1 3\n7.5 2.5 1\n")
    x = gpukit.array("sparse-solve", name, loads, "--triplets", "--symmetric")
    assert_close(x, np.linalg.solve(WHOLE, np.loadtxt(gpukit.folder / loads)), "float64")


def test_complex_triplets_are_mirrored_without_conjugating(gpukit):
    got = gpukit.array("convert", gpukit.write("a.txt", "1 1 1 2\n1 2 3 4\n"), "--triplets", "--symmetric")
    assert_equal(got, np.array([[1 + 2j, 3 + 4j], [3 + 4j, 0]]))
    assert gpukit.array("convert", "a.txt", "--triplets").shape == (1, 2)


@pytest.mark.parametrize(
    ("text", "saying"),
    [
        ("0 0 4\n1 1 2\n", "whole numbers from 1"),
        ("1 1 4\n2 2 2\n2.5 1 1\n", "index 2.5 in triplet 3"),
        ("2 2 2\n1 1 4\n2 2 1\n", "begin with its sizes"),
        ("1 2 4\n2 1 5\n", "do not mirror"),
        ("1 1 4\n2147483647 1 5\n", "limit|memory"),
    ],
)
def test_triplets_that_would_be_misread(gpukit, text, saying):
    gpukit.fails(1, "info", gpukit.write("a.txt", text), "--triplets", "--symmetric", saying=saying)
