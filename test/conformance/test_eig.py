import numpy as np
import pytest
import scipy.linalg
from harness import FLOATING, assert_close, random, routes, wide
from scipy import sparse


def hermitian(shape, dtype, seed=0):
    a = random(shape, dtype, seed)
    return a + a.conj().swapaxes(-1, -2)


def definite(order, dtype):
    return (hermitian((order, order), dtype, 1) + 4 * order * np.eye(order)).astype(dtype)


def pairs(gpukit, route, *arguments):
    values = gpukit.compute(route, "eig", *arguments, "-o", "vectors=v.npy")
    return values, np.load(gpukit.folder / "v.npy")


def signed(vectors):
    largest = np.take_along_axis(vectors, np.abs(vectors).argmax(-2)[..., None, :], -2)
    return vectors * np.abs(largest) / largest


def saved_sparse(gpukit, name, matrix):
    sparse.save_npz(gpukit.folder / name, sparse.csr_array(matrix))
    return name


def laplacian(*sides, free=False):
    total = None
    for side in sides:
        line = sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side)).tolil()
        if free:
            line[0, 0] = line[-1, -1] = 1
        total = line if total is None else sparse.kronsum(total, line)
    return sparse.csr_array(total)


@routes("eig")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("shape", [(1, 1), (37, 37), (2, 3, 5, 5)])
def test_hermitian(gpukit, route, dtype, shape):
    a = hermitian(shape, dtype)
    values, vectors = pairs(gpukit, route, a)
    expected = np.linalg.eigh(wide(a))
    assert_close(values, expected[0], a.real.dtype)
    assert_close(vectors, signed(expected[1]), a.dtype, roundings=5000 if a.real.dtype == "float64" else 32)


@routes("eig")
@pytest.mark.parametrize("dtype", [*FLOATING, "int16"])
@pytest.mark.parametrize("shape", [(2, 2), (37, 37), (3, 5, 5)])
def test_general(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    values, vectors = pairs(gpukit, route, a)
    expected, columns = np.linalg.eig(wide(a))
    order = np.argsort(expected, axis=-1)
    single = dtype in ("float32", "complex64")
    complex_type, roundings = ("complex64", 32) if single else ("complex128", 5000)
    assert_close(values, np.take_along_axis(expected, order, -1), complex_type, roundings)
    assert_close(vectors, signed(np.take_along_axis(columns, order[..., None, :], -1)), complex_type, roundings)


@routes("eig")
@pytest.mark.parametrize("dtype", FLOATING)
def test_generalised(gpukit, route, dtype):
    a, b = hermitian((2, 23, 23), dtype), definite(23, dtype)
    values, vectors = pairs(gpukit, route, a, b)
    assert_close(values, np.array([scipy.linalg.eigvalsh(wide(each), wide(b)) for each in a]), a.real.dtype)
    assert_close(vectors.conj().swapaxes(1, 2) @ b @ vectors, np.array([np.eye(23)] * 2), roundings=200)
    assert_close(a @ vectors, b @ vectors * values[:, None], roundings=200)


@routes("eig")
@pytest.mark.parametrize("kind", ["graded", "clustered", "deficient", "scaled"])
def test_as_accurate_as_lapack(gpukit, route, kind):
    q = np.linalg.qr(random((120, 120), "float64"))[0]
    spectrum = {"graded": np.logspace(0, -15, 120), "clustered": 1 + 1e-13 * np.arange(120)}.get(
        kind, np.arange(120) < 9
    )
    a = q * spectrum @ q.T
    if kind == "scaled":
        a *= np.outer(*[np.logspace(0, 60, 120)] * 2)
    a = (a + a.T) / 2

    def errors(values, vectors):
        return np.linalg.norm(a @ vectors - vectors * values), np.linalg.norm(vectors.T @ vectors - np.eye(120))

    assert np.all(np.array(errors(*pairs(gpukit, route, a))) <= 3 * np.array(errors(*np.linalg.eigh(a))))


def test_rounding_does_not_hide_symmetry(gpukit):
    a = hermitian((9, 9), "float64")
    for error, dtype in [(1e-14, "float64"), (1e-9, "complex128")]:
        assert gpukit.array("eig", a + error * np.tri(9), "--verify").dtype == dtype
    assert_close(gpukit.array("convert", a, "then", "eig"), np.linalg.eigvalsh(a), "float64")
    assert_close(gpukit.array("convert", a, "then", "eig", 2 * np.eye(9)), np.linalg.eigvalsh(a) / 2)


def wanted(spectrum, count, choice):
    near = float(choice[1]) if choice[0] == "--near" else None
    remoteness = np.abs(spectrum - near) if near is not None else -spectrum if choice[1] == "largest" else spectrum
    return np.sort(spectrum[np.argsort(remoteness)[:count]])


CHOICES = [("--which", "smallest"), ("--which", "largest"), ("--near", "1.03")]


@routes("eig")
@pytest.mark.parametrize("choice", CHOICES)
def test_a_few_of_a_dense_matrix(gpukit, route, choice):
    a = hermitian((30, 30), "float64")
    values, vectors = pairs(gpukit, route, a, "--count", 4, *choice)
    assert_close(values, wanted(np.linalg.eigvalsh(a), 4, choice), roundings=200)
    assert vectors.shape == (30, 4)


def sparse_problem(kind):
    cube = laplacian(8, 8, 8)
    ramp = sparse.diags_array(np.linspace(1, 3, 512))
    if kind == "complex":
        twist = sparse.diags_array([0.3j, -0.3j], offsets=[1, -1], shape=(512, 512))
        return cube + twist, ramp + 0.5 * twist
    return {
        "cube": (cube, None),
        "free": (laplacian(8, 8, 8, free=True), ramp),
        "pieces": (sparse.block_diag([laplacian(5, 4, free=True)] * 20 + [sparse.csr_array((3, 3))]), None),
        "indefinite": (cube - 3 * ramp, ramp + 0.1 * cube @ cube),
        "far": (laplacian(600) + 1000 * sparse.eye_array(600), 2 * sparse.eye_array(600)),
        "single": (cube.astype("float32"), None),
    }[kind]


@routes("eig")
@pytest.mark.parametrize("choice", CHOICES)
@pytest.mark.parametrize("kind", ["cube", "free", "pieces", "indefinite", "far", "complex", "single"])
def test_a_few_of_a_sparse_problem(gpukit, route, kind, choice):
    a, b = sparse_problem(kind)
    names = [saved_sparse(gpukit, name, m) for name, m in [("a.npz", a), ("b.npz", b)] if m is not None]
    values, vectors = pairs(gpukit, route, *names, "--count", 11, *choice)
    assert gpukit.report["result"]["method"] == "davidson"
    b = np.eye(a.shape[0]) if b is None else b.toarray()
    expected = wanted(scipy.linalg.eigvalsh(wide(a.toarray()), b), 11, choice)
    tolerance = 1e-4 if kind == "single" else 1e-8
    allowed = tolerance * np.abs(expected).max() + 1e-13
    assert np.abs(values - expected).max() <= allowed
    residuals = np.linalg.norm(a @ vectors - b @ vectors * values, axis=0)
    assert np.all(residuals <= allowed * np.linalg.norm(b @ vectors, axis=0))
    assert_close((vectors.conj().T @ b @ vectors).astype(vectors.dtype), np.eye(11), roundings=500)


@routes("eig")
def test_a_penalty_acts_as_a_clamp(gpukit, route):
    a = laplacian(30, 20, free=True).tolil()
    a[range(30), range(30)] = 1e30
    values, _ = pairs(gpukit, route, saved_sparse(gpukit, "a.npz", a), "--count", 6)
    np.testing.assert_allclose(values, np.linalg.eigvalsh(a.toarray()[30:, 30:])[:6], rtol=1e-8)


def grid_values(sides, free=False):
    """Of `laplacian`, in closed form."""
    angles = [np.arange(n) / n if free else np.arange(1, n + 1) / (n + 1) for n in sides]
    return np.sort(sum(np.ix_(*(2 - 2 * np.cos(np.pi * each) for each in angles))), axis=None)


def diffusion_problem(kind):
    """A, B and the values, for problems that are large enough for multigrid."""
    if kind == "pieces":
        return sparse.block_diag([laplacian(41, 41, free=True)] * 7), None, grid_values((41, 41), True).repeat(7)
    if kind == "elements":
        stiffness, mass = laplacian(110), abs(laplacian(110)) / 6 + sparse.eye_array(110) / 3
        line = scipy.linalg.eigvalsh(stiffness.toarray(), mass.toarray())
        a = sparse.kron(stiffness, mass) + sparse.kron(mass, stiffness)
        return a, sparse.kron(mass, mass), np.sort(np.add.outer(line, line), axis=None)
    if kind == "penalty":
        a = sparse.kronsum(laplacian(100), laplacian(112))
        held = np.isin(np.arange(11200) // 100, [0, 111])
        return a + sparse.diags_array(1e30 * held), None, grid_values((100, 110))
    free = kind == "free"
    return laplacian(22, 22, 22, free=free), None, grid_values((22, 22, 22), free)


@routes("eig")
@pytest.mark.parametrize("kind", ["cube", "free", "pieces", "elements", "penalty"])
def test_multigrid_misses_no_repeated_value(gpukit, route, kind):
    a, b, expected = diffusion_problem(kind)
    names = [saved_sparse(gpukit, name, m) for name, m in [("a.npz", a), ("b.npz", b)] if m is not None]
    values, vectors = pairs(gpukit, route, *names, "--count", 17)
    assert gpukit.report["result"]["factorisations"] == 0
    assert np.abs(values - expected[:17]).max() <= 1e-8 * expected[16]
    assert_close(vectors.T @ (vectors if b is None else b @ vectors), np.eye(17), roundings=500)


@routes("eig")
def test_multigrid_gives_way_to_factors(gpukit, route):
    a = saved_sparse(gpukit, "a.npz", laplacian(12000) + sparse.eye_array(12000))
    values, _ = pairs(gpukit, route, a, "--count", 3, "--tol", 1e-12)
    assert gpukit.report["result"]["factorisations"] > 0
    np.testing.assert_allclose(values, 1 + grid_values([12000])[:3], rtol=1e-12)


@routes("eig")
def test_an_entry_without_a_mirror_image_is_shared(gpukit, route):
    a = laplacian(20, 20).astype("float32").tolil()
    a[190, 210 + 3] = 3e-6
    values = gpukit.compute(route, "eig", saved_sparse(gpukit, "a.npz", a), "--count", 3, "--dtype", "float64")
    np.testing.assert_allclose(values, np.linalg.eigvalsh(wide((a + a.T).toarray()) / 2)[:3], rtol=1e-12)


@routes("eig")
@pytest.mark.parametrize("excess", [1, 1 + 1e-9])
def test_one_flaw_in_a_large_b_is_found(gpukit, route, excess):
    b = sparse.eye_array(12100).tolil()
    b[5000, 5001] = b[5001, 5000] = excess
    names = saved_sparse(gpukit, "a.npz", laplacian(110, 110)), saved_sparse(gpukit, "b.npz", b)
    gpukit.fails(3, "eig", *names, "--count", 2, "--variant", route.variant, saying="b.npz is not positive definite")


@routes("eig")
def test_bad_values(gpukit, route):
    variant = "--variant", route.variant
    a = hermitian((6, 6), "float64")
    gpukit.fails(3, "eig", a, a, *variant, saying="in2.npy is not positive definite")
    gpukit.fails(2, "eig", np.triu(a), np.eye(6), *variant, saying="not symmetric at row 1 and column 2.*--symmetric")
    a[2, 3] = np.nan
    gpukit.fails(2, "eig", a, *variant, saying="NaN or infinite")
    gpukit.fails(2, "eig", a, "--count", 1, *variant, saying="NaN or infinite")
    for grid in (laplacian(20, 20), laplacian(14, 14, 14)):
        name = saved_sparse(gpukit, "a.npz", grid)
        for b, code, saying in [
            (grid - sparse.eye_array(grid.shape[0]), 3, "b.npz is not positive definite"),
            (sparse.tril(grid), 2, "b.npz is not symmetric"),
            (grid * np.inf, 2, "b.npz has NaN"),
        ]:
            gpukit.fails(code, "eig", name, saved_sparse(gpukit, "b.npz", b), "--count", 2, *variant, saying=saying)


def test_wrong_usage(gpukit):
    a = np.eye(4)
    gpukit.fails(2, "eig", a[:3], saying="3 x 4, but it must be a square matrix")
    gpukit.fails(2, "eig", a, np.eye(3), saying="must have the same shape")
    gpukit.fails(2, "eig", a, "--count", 5, saying="has 4 eigenvalues")
    gpukit.fails(2, "eig", a, "--near", 1, saying="--count")
    gpukit.fails(2, "eig", a, "--count", 1, "--near", 1, "--which", "largest", saying="only one")


def test_a_batch_of_real_and_complex_results(gpukit):
    (gpukit.folder / "in").mkdir()
    a = random((5, 5), "float64")
    for name, matrix in {"a": a + a.T, "b": a, "c": a @ a.T}.items():
        np.save(gpukit.folder / f"in/{name}.npy", matrix)
    for folder, words in {"implied": ["eig"], "named": ["eig", "{input}"]}.items():
        gpukit.run("batch", "in", "-o", folder + "/{stem}.npy", "--", *words)
        assert [np.load(gpukit.folder / f"{folder}/{name}.npy").dtype.kind for name in "abc"] == ["f", "c", "f"]


def test_a_is_judged_as_it_is_read(gpukit):
    gpukit.write("half.mtx", "%%MatrixMarket matrix coordinate real general\n2 2 3\n1 1 2\n2 1 1\n2 2 2\n")
    assert_close(gpukit.array("eig", "half.mtx", "--symmetric"), np.array([1.0, 3]), "float64")
    gpukit.run("eig", "-", "--index", "name", "-o", "out.npy", stdin=b"name,a,b\np,2,1\nq,1,2\n")
    assert_close(np.load(gpukit.folder / "out.npy"), np.array([1.0, 3]), "float64")
