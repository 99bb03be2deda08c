import numpy as np
import pytest
from harness import FLOATING, assert_close, assert_equal, random, routes, wide
from scipy import linalg

solvers = routes("solve")
double = pytest.mark.parametrize("dtype", ["float64", "complex128"])


def assert_solved(got, expected, condition):
    assert_close(got, expected, roundings=8 * condition)


@solvers
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("n, sides", [(1, ()), (7, (1,)), (192, (3,)), (450, (130,))])
def test_square(gpukit, route, dtype, n, sides):
    a, b = random((n, n), dtype), random((n, *sides), dtype, 1)
    got = gpukit.compute(route, "solve", a, b)
    condition, result = np.linalg.cond(wide(a), 1).real, gpukit.report["result"]
    assert got.dtype == dtype
    assert_solved(got, np.linalg.solve(wide(a), b), condition if wide(a).dtype == dtype else 1)
    assert condition / 3 < result["condition"] < condition * 1.001
    assert result["method"] == "lu" or n == 1
    assert result["residual"] < 1e-11 and result["backward_error"] < 1e-14
    assert not gpukit.notes


@solvers
@double
def test_hermitian(gpukit, route, dtype):
    g, b = random((400, 500), dtype) * np.logspace(-1, 1, 400)[:, None], random((400, 2), dtype, 1)
    a = g @ g.conj().T
    for matrix, method in [
        (a + a.conj().T, "cholesky"),
        (a + a.conj().T - 50 * np.eye(400), "lu"),
        (a + a.conj().T + np.eye(400, k=399), "lu"),
    ]:
        assert_solved(gpukit.compute(route, "solve", matrix, b), np.linalg.solve(matrix, b), np.linalg.cond(matrix))
        assert gpukit.report["result"]["method"] == method
        assert 0.3 < gpukit.report["result"]["condition"] / np.linalg.cond(matrix, 1).real < 1.001


@solvers
@double
@pytest.mark.parametrize(
    "m, n, rank", [(3000, 3, 3), (500, 410, 410), (200, 450, 200), (1, 4, 1), (60, 20, 7), (20, 60, 7), (5, 3, 0)]
)
def test_least_squares(gpukit, route, dtype, m, n, rank):
    a = random((m, n), dtype) if rank == min(m, n) else random((m, rank), dtype) @ random((rank, n), dtype, 2)
    b = random((m, 3), dtype, 1)
    expected = np.linalg.lstsq(a, b)[0]
    assert_solved(gpukit.compute(route, "solve", a, b), expected, 100)
    result = gpukit.report["result"]
    assert (result["rank"], result["method"]) == (rank, "qr" if rank == min(m, n) else "svd")
    assert ("this is the shortest" in gpukit.notes) == (rank < min(m, n))
    assert result["residual"] == pytest.approx(
        (np.linalg.norm(a @ expected - b, axis=0) / np.linalg.norm(b, axis=0)).max(), abs=1e-12
    )


SINGULAR = {
    "zeros": np.zeros((3, 3)),
    "one to nine": np.arange(1, 10).reshape(3, 3),
    "ones": np.ones((300, 300), "complex64"),
    "low rank": random((300, 299), "float64") @ random((299, 300), "float64", 1),
    "low rank in float32": random((50, 20)) @ random((20, 50), seed=1),
    "semidefinite": np.diag(np.r_[1, np.full(38, 2), 1]) - np.eye(40, k=1) - np.eye(40, k=-1),
    "hilbert": linalg.hilbert(14),
}


@solvers
@pytest.mark.parametrize("case", SINGULAR)
def test_singular_exits_3(gpukit, route, case):
    a = SINGULAR[case]
    gpukit.fails(
        3, "solve", a, np.ones(len(a)), "--variant", route.variant, "-o", "x.npy", saying="in1.npy is singular"
    )
    assert "x.npy" not in gpukit.files()


@solvers
def test_bad_units_are_not_singular(gpukit, route):
    a, x, scales = random((40, 40), "float64"), random(40, "float64", 1), np.logspace(-100, 100, 40)
    np.testing.assert_allclose(gpukit.compute(route, "solve", a * scales[:, None], a @ x * scales), x, rtol=1e-9)
    np.testing.assert_allclose(gpukit.compute(route, "solve", a * scales, a @ x), x / scales, rtol=1e-9)
    for size in (1e-200, 1e200):
        np.testing.assert_allclose(gpukit.compute(route, "solve", a * size, a @ x * size), x, rtol=1e-9)
    assert not gpukit.notes


@solvers
@pytest.mark.parametrize("rows, columns", [(0, 20), (20, 0), (20, 20)])
def test_bad_units_among_zeros(gpukit, route, rows, columns):
    a, x = 4 * np.eye(30) - np.eye(30, k=1) - 2 * np.eye(30, k=-1), random(30, "float64")
    left, right = (
        10.0 ** np.random.default_rng(seed).uniform(-span, span, 30) for seed, span in enumerate((rows, columns))
    )
    np.testing.assert_allclose(
        gpukit.compute(route, "solve", left[:, None] * a * right, a @ x * left), x / right, rtol=1e-11
    )


@solvers
def test_exact_entries_are_solved_exactly(gpukit, route):
    a = np.eye(3) + 1e8 * np.eye(3, k=1)
    assert_equal(gpukit.compute(route, "solve", a, a.sum(axis=1)), np.ones(3))
    beam = linalg.toeplitz(np.r_[6, -4, 1, np.zeros(997)]).astype("float32")
    np.testing.assert_allclose(gpukit.compute(route, "solve", beam, beam.sum(axis=1)), 1, rtol=1e-5)


@solvers
def test_ill_conditioning_earns_a_note(gpukit, route):
    gpukit.compute(route, "solve", linalg.hilbert(9), np.ones(9))
    assert "ill-conditioned" in gpukit.notes


@solvers
def test_growth_in_elimination_is_noticed(gpukit, route):
    a = np.eye(90) - np.tri(90, k=-1)
    a[:, -1] = 1
    methods = set()
    for matrix in (a, a.T.copy()):
        x = random(90, "float64")
        assert_solved(gpukit.compute(route, "solve", matrix, matrix @ x), x, 100)
        methods.add(gpukit.report["result"]["method"])
    assert methods == {"lu", "qr"}
    scales = np.logspace(-15, 15, 90)
    np.testing.assert_allclose(gpukit.compute(route, "solve", a * scales, a @ x), x / scales, rtol=1e-9)


@solvers
def test_odd_right_hand_sides(gpukit, route):
    a = np.array([[2, 1], [1, 3]])
    assert_equal(gpukit.compute(route, "solve", a, np.zeros(2)), np.zeros(2))
    assert_close(gpukit.compute(route, "solve", a, np.array([[3j, 4j]])), np.array([1j, 1j]))
    where = ["--variant", route.variant]
    gpukit.fails(2, "solve", a, np.array([1, np.nan]), *where, saying="holds NaN")
    gpukit.fails(2, "solve", a * np.inf, np.ones(2), *where, saying="holds NaN")
    gpukit.fails(2, "solve", a, np.ones(3), *where, saying="must have 2 rows")
    gpukit.fails(3, "solve", a * 1e-200, np.full(2, 1e200), *where, saying="overflows")
    gpukit.fails(3, "solve", a * 1e200, np.full(2, 1e-200), *where, saying="underflows")
    gpukit.fails(3, "solve", np.float32(a * 1e-30), np.full(2, 1e30, "float32"), *where, saying="overflows")


def test_threads_do_not_change_the_bits(gpukit):
    a = random((700, 700), "float64")
    assert_equal(*(gpukit.array("solve", a, a[:, :100], "--backend", "cpu", "--threads", n) for n in (1, 5)))


@routes("solve")
@pytest.mark.parametrize("dtype", ["float32", "complex128"])
@pytest.mark.parametrize("stack, sides", [((4,), (4, 5, 2)), ((2, 3), (5,)), ((), (3, 5, 1)), ((2, 1), (3, 5, 2))])
def test_stacks(gpukit, route, dtype, stack, sides):
    a, b = (random((*stack, 5, 5), dtype) + 6 * np.eye(5)).astype(dtype), random(sides, dtype, 1)
    assert_close(gpukit.compute(route, "solve", a, b), np.linalg.solve(wide(a), wide(b)), dtype)


@routes("solve")
def test_a_stack_names_its_singular_system(gpukit, route):
    a = np.array([np.eye(3), np.ones((3, 3))])
    gpukit.fails(3, "solve", a, np.ones(3), "--variant", route.variant, saying="system 1 of the stack, is singular")
    gpukit.fails(2, "solve", a, np.ones((3, 3, 1)), saying="extents must match or be 1")
    gpukit.fails(2, "solve", a, np.ones((2, 3)), saying="add an axis")
