"""pca and svd --rank, which share their method."""

import re

import numpy as np
import pytest
from harness import FLOATING, assert_close, random, routes, wide
from scipy import sparse
from sklearn.decomposition import PCA
from tiling import places


def with_values(shape, values, dtype="float64"):
    u, _, vt = np.linalg.svd(wide(random(shape, dtype)), full_matrices=False)
    return (u * values @ vt).astype(dtype)


def results(gpukit, route, command, names, *arguments):
    main = gpukit.compute(route, command, *arguments, *(word for n in names for word in ("-o", f"{n}={n}.npy")))
    return main, *(np.load(gpukit.folder / f"{name}.npy") for name in names)


def assert_leading(a, rank, s, u, vt, tolerance):
    expected = np.linalg.svd(wide(a), compute_uv=False)[:rank]
    allowed = tolerance * expected[0]
    assert np.abs(s - expected).max() <= allowed
    assert np.abs(a @ vt.conj().T - u * s).max() <= allowed
    assert np.linalg.norm((u.conj().T @ a - s[:, None] * vt) / (expected[0] or 1), axis=1).max() <= tolerance
    assert_close(u.conj().T @ u, np.eye(rank), roundings=500)
    assert_close(vt @ vt.conj().T, np.eye(rank), roundings=500)


@routes("svd")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("shape", [(300, 130), (60, 200), (40, 5)])
def test_leading_values_of_noise(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    s, u, vt = results(gpukit, route, "svd", ["u", "vt"], a, "--rank", 5)
    assert (s.dtype, u.dtype, vt.dtype) == (a.real.dtype, a.dtype, a.dtype)
    assert_leading(a, 5, s, u, vt, 1e-8 if s.dtype == "float64" else 1e-4)


SPECTRA = {
    "slow": 1 / np.arange(1, 151),
    "steep": 0.2 ** np.arange(150),
    "repeated": np.repeat([3.0, 2, 1], 50),
    "deficient": np.arange(150) < 4,
    "floor": np.r_[1, np.linspace(5e-8, 1e-8, 149)],
    "zero": np.zeros(150),
    "huge": 1e200 / np.arange(1, 151),
    "tiny": 1e-200 / np.arange(1, 151),
}


@routes("svd")
@pytest.mark.parametrize("kind", SPECTRA)
def test_hard_spectra(gpukit, route, kind):
    a = with_values((200, 150), SPECTRA[kind])
    assert_leading(a, 20, *results(gpukit, route, "svd", ["u", "vt"], a, "--rank", 20), 1e-8)


@routes("svd")
def test_a_tight_tolerance_and_a_stack(gpukit, route):
    a = with_values((200, 150), SPECTRA["steep"])
    assert_leading(a, 20, *results(gpukit, route, "svd", ["u", "vt"], a, "--rank", 20, "--tol", 1e-13), 1e-13)
    stack = random((2, 50, 40), "float64")
    for matrix, *parts in zip(stack, *results(gpukit, route, "svd", ["u", "vt"], stack, "--rank", 3), strict=True):
        assert_leading(matrix, 3, *parts, 1e-8)


@routes("svd")
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("shape", [(30, 11), (11, 30)])
def test_the_sign_rule(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    _, u, vt = results(gpukit, route, "svd", ["u", "vt"], a)
    assert_close(vt[range(11), np.abs(vt).argmax(1)], np.abs(vt).max(1))
    _, few_u, few_vt = results(gpukit, route, "svd", ["u", "vt"], a, "--rank", 3, "--tol", 1e-12)
    np.testing.assert_allclose(few_u, u[:, :3], atol=1e-10)
    np.testing.assert_allclose(few_vt, vt[:3], atol=1e-10)


@routes("svd")
@pytest.mark.parametrize("dtype", ["float64", "complex128"])
def test_a_sparse_matrix(gpukit, route, dtype):
    a = random((400, 300), dtype) * (np.random.default_rng(1).random((400, 300)) < 0.02)
    sparse.save_npz(gpukit.folder / "a.npz", sparse.csr_array(a))
    assert_leading(a, 6, *results(gpukit, route, "svd", ["u", "vt"], "a.npz", "--rank", 6), 1e-8)


def samples(shape, dtype="float64"):
    return (with_values(shape, 100 * 0.8 ** np.arange(min(shape))) + np.arange(shape[1])).astype(dtype)


def assert_as_scikit_learn(a, parts, tolerance):
    model = PCA(parts[0].shape[1], svd_solver="full")
    expected = model.fit_transform(wide(a)), model.components_, model.explained_variance_, model.mean_
    for got, wanted in zip(parts, expected, strict=True):
        assert got.shape == wanted.shape
        assert np.abs(got - wanted).max() <= tolerance * np.abs(wanted).max()
    return model


FURTHER = ["components", "variance", "mean"]


@routes("pca")
@pytest.mark.parametrize("dtype", ["float32", "float64", "int16"])
@pytest.mark.parametrize("shape", [(700, 90), (30, 90), (50, 4)])
def test_against_scikit_learn(gpukit, route, dtype, shape):
    a = samples(shape, dtype)
    parts = results(gpukit, route, "pca", FURTHER, a, "--rank", 4, "--tol", 1e-11)
    assert {part.dtype.name for part in parts} == {"float32" if dtype == "float32" else "float64"}
    model = assert_as_scikit_learn(a, parts, 1e-6 if dtype == "float32" else 1e-8)
    np.testing.assert_allclose(gpukit.report["result"]["variance_ratio"], model.explained_variance_ratio_, rtol=1e-5)


def test_the_shares_of_the_variance_are_told(gpukit):
    a = np.array([[2.0, 0], [-2, 0], [0, 1], [0, -1]])
    for rank, told in [(1, r"0\.8\d*$"), (2, r"0\.8\d*, 0\.2\d*$")]:
        assert re.search("variance_ratio " + told, gpukit.run("pca", a, "--rank", rank, "-o", "s.npy").stderr)


@routes("pca")
def test_a_large_mean_does_not_cancel(gpukit, route):
    a = np.rint(samples((200, 40)) * 64)
    scores, *_ = results(gpukit, route, "pca", FURTHER, a + 2.0**40, "--rank", 3)
    np.testing.assert_allclose(scores, PCA(3, svd_solver="full").fit_transform(a), atol=1e-3)


@routes("pca")
@pytest.mark.parametrize("form", ["dense", "sparse"])
def test_standardize_with_a_constant_column(gpukit, route, form):
    a = np.maximum(with_values((300, 60), 0.8 ** np.arange(60)), 0) * np.logspace(-3, 3, 60)
    a[:, 7], a[:, 8] = 0.1, 0
    sparse.save_npz(gpukit.folder / "a.npz", sparse.csr_array(a))
    deviations = np.where(np.ptp(a, axis=0) > 0, a.std(0), 1)
    source = a if form == "dense" else "a.npz"
    for options, scaled in [([], a), (["--standardize"], a / deviations)]:
        parts = results(gpukit, route, "pca", FURTHER, source, "--rank", 3, "--tol", 1e-11, *options)
        assert_as_scikit_learn(scaled, parts, 1e-8)


@places
@pytest.mark.parametrize("job", ["pca", "pca --standardize", "svd", "complex"])
def test_streamed_from_a_file(gpukit, rig, where, job):
    tool = rig if where == "fake" else gpukit
    a = with_values((9000, 100), 0.8 ** np.arange(100), "complex64" if job == "complex" else "float32") + 0.001
    words = [*job.replace("complex", "svd").split(), a, "--rank", 3, "--backend", "cpu" if where == "cpu" else "gpu"]
    tool.run(*words, "-o", "whole.npz")
    limits = ["--host-memory-limit", "3M", "--memory-limit", "2M"]
    report = tool.json(*words, *limits, "--verify", "-o", "tiled.npz")
    assert report["pieces"] > 1
    assert report["verify"]["passed"]
    whole, tiled = (np.load(tool.folder / name) for name in ("whole.npz", "tiled.npz"))
    assert len(whole.files) >= 3
    for name in whole.files:
        assert_close(tiled[name], whole[name], whole[name].dtype)


def large_samples(shape, values):
    """Of over 2^22 values, so that the products are made in float32."""
    basis = np.linalg.qr(random((shape[1], len(values)), "float64"))[0]
    return (random((shape[0], len(values)), "float64", 1) * values @ basis.T).astype("float32")


LARGE_SPECTRA = {
    "slow": 1 / np.arange(1, 301),
    "steep": 0.2 ** np.arange(300),
    "noise": np.ones(300),
    "deficient": np.ones(4),
    "huge": 1e30 / np.arange(1, 301),
    "tiny": 1e-30 / np.arange(1, 301),
}


@routes("svd")
@pytest.mark.parametrize("kind", LARGE_SPECTRA)
def test_products_in_float32(gpukit, route, kind):
    a = large_samples((13001, 333), LARGE_SPECTRA[kind])
    s, u, vt = results(gpukit, route, "svd", ["u", "vt"], a, "--rank", 20, "--tol", 1e-5)
    assert_leading(wide(a), 20, wide(s), u, vt, 1e-5)


@routes("svd")
@pytest.mark.parametrize("shape, rank", [((333, 13001), 5), ((6500, 650), 120)])
def test_products_in_float32_of_other_shapes(gpukit, route, shape, rank):
    a = large_samples(shape, LARGE_SPECTRA["slow"])
    assert_leading(wide(a), rank, *results(gpukit, route, "svd", ["u", "vt"], a, "--rank", rank), 1e-4)


@routes("pca")
@pytest.mark.parametrize("standardize", [False, True])
def test_float32_is_centred_before_its_products(gpukit, route, standardize):
    a = large_samples((13001, 333), 0.7 ** np.arange(300)) + np.float32(1000)
    a[:, 7] = 0.1
    if standardize:
        a *= np.logspace(-15, 15, 333, dtype="float32")
    options = ["--standardize"] * standardize
    parts = results(gpukit, route, "pca", FURTHER, a, "--rank", 4, "--tol", 1e-5, *options)
    deviations = np.where(np.ptp(a, axis=0) > 0, wide(a).std(0), 1) if standardize else 1
    assert_as_scikit_learn(wide(a) / deviations, parts, 1e-4)


@places
def test_float32_products_of_a_streamed_file(gpukit, rig, where):
    tool = rig if where == "fake" else gpukit.alone()
    a = large_samples((13001, 333), 0.7 ** np.arange(300)) + np.float32(10)
    limits = ["--host-memory-limit", "8M", "--memory-limit", "8M", "--backend", "cpu" if where == "cpu" else "gpu"]
    report = tool.json("pca", a, "--rank", 4, "--tol", 1e-5, *limits, "--verify", "-o", "all.npz")
    assert report["pieces"] > 1
    assert report["verify"]["passed"]
    assert_as_scikit_learn(a, [np.load(tool.folder / "all.npz")[name] for name in ["scores", *FURTHER]], 1e-4)


@routes("pca")
def test_bad_input(gpukit, route):
    a, variant = random((9, 4), "float64"), ("--variant", route.variant)
    gpukit.fails(2, "pca", a, saying="--rank")
    gpukit.fails(2, "pca", a, "--rank", 5, saying="--rank can be 4 at most")
    gpukit.fails(2, "pca", a[:1], "--rank", 1, saying="at least two rows")
    gpukit.fails(2, "pca", a * 1j, "--rank", 1, saying="complex")
    gpukit.fails(3, "pca", a * 1e200, "--rank", 1, *variant, saying="variance.*out of range")
    a[3, 2] = np.nan
    gpukit.fails(2, "pca", a, "--rank", 1, *variant, saying="NaN or infinite.*--missing")
    large = np.ones((13001, 333), "float32")
    large[7000, 5] = np.inf
    gpukit.fails(2, "pca", large, "--rank", 1, *variant, saying="NaN or infinite")
