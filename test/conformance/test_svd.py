import numpy as np
import pytest
import scipy.io
from harness import FLOATING, assert_close, random, routes, wide


@routes("svd")
@pytest.mark.parametrize("dtype", [*FLOATING, "int16"])
@pytest.mark.parametrize("shape", [(1, 1), (37, 11), (11, 37), (20, 20), (2, 3, 5, 4)])
def test_against_numpy(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    expected = np.linalg.svd(a, full_matrices=False)
    assert_close(gpukit.compute(route, "svd", a), wide(expected[1]), expected[1].dtype)
    gpukit.run("svd", a, "--variant", route.variant, "-o", "all.npz")
    s, u, vt = (np.load(gpukit.folder / "all.npz")[name] for name in ("s", "u", "vt"))
    assert (u.shape, u.dtype, vt.shape) == (expected[0].shape, expected[0].dtype, expected[2].shape)
    assert_close(u * s[..., None, :] @ vt, wide(a), roundings=200)
    assert_close(u.conj().swapaxes(-1, -2) @ u, np.zeros_like(s[..., None]) + np.eye(s.shape[-1]), roundings=200)


@routes("svd")
def test_values_alone_and_bad_values(gpukit, route):
    a = random((300, 40), "float64") * np.logspace(0, -12, 40)
    assert_close(gpukit.array("svd", a, "--variant", route.variant), np.linalg.svd(a, compute_uv=False))
    a[7, 7] = np.nan
    gpukit.fails(2, "svd", a, "--variant", route.variant, saying="NaN or infinite")
    gpukit.fails(2, "svd", a[0], saying="must be a matrix")


def test_further_results_by_name(gpukit):
    a = random((9, 4), "float64")
    report = gpukit.json("svd", a, "-o", "s.csv", "-o", "u=u.npy")
    assert [(each["path"], each["shape"]) for each in report["outputs"]] == [("s.csv", [4]), ("u.npy", [9, 4])]
    assert_close(np.abs(np.load(gpukit.folder / "u.npy")), np.abs(np.linalg.svd(a, full_matrices=False)[0]))
    assert_close(gpukit.array("svd", a, "--as", "f", "then", "eval", "f.u * f", "then", "matmul", "f.vt"), a)
    assert_close(gpukit.array("svd", a, "then", "eval", "u * x", "then", "matmul", "vt"), a)
    for options in ([], ["--format", "mat73"]):
        gpukit.run("svd", a, "-o", "all.mat", *options)
        assert gpukit.array("convert", "all.mat:vt").shape == (4, 4)
    gpukit.run("svd", a, "-o", "all.mat")
    assert {"s", "u", "vt"} <= scipy.io.loadmat(gpukit.folder / "all.mat").keys()


def test_what_nobody_uses_is_not_computed(gpukit):
    def results(*options):
        return len(gpukit.json("svd", random((9, 4)), "--explain", *options)["plan"][0]["results"])

    assert (results(), results("-o", "vt=v.npy", "-o", "s.npy"), results("-o", "all.npz")) == (1, 2, 3)
