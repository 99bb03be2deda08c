"""Values of very different sizes, and integers wider than a float, come out right or are refused."""

import re
import resource

import numpy as np
import pytest
import scipy.sparse as sparse
from harness import SANITIZED, assert_close, assert_equal, backends, random, routes, saved, wide
from scipy import ndimage, signal
from scipy.sparse.linalg import spsolve


@backends
@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64"])
def test_filters_keep_wide_integers(gpukit, backend, dtype):
    a = (random((7, 9), "uint8") + np.int64(2_000_000_000)).astype(dtype)
    assert_equal(
        gpukit.array("convolve", a, "--kernel", "1,-1", "--mode", "valid", "--backend", backend), np.diff(wide(a))
    )
    assert_equal(gpukit.array("sobel", a, "--part", "x", "--backend", backend), ndimage.sobel(wide(a), 1))


@backends
@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_pixels_of_64_bits_are_copied_or_refused(gpukit, backend, dtype):
    a, on = random((5, 6), dtype), ["--backend", backend, "--verify"]
    assert_equal(gpukit.array("resize", a, "--scale", 3, "--interp", "nearest", *on), a.repeat(3, 0).repeat(3, 1))
    assert_equal(gpukit.array("rotate", a[..., None].repeat(3, 2), "--angle", 90, *on)[..., 2], np.rot90(a))
    turned = gpukit.array("rotate", a, "--angle", 40, "--interp", "nearest", "--fill", 70000, *on)
    assert turned[0, 0] == 70000 and set(turned.flat) <= {70000, *a.flat}
    for words in (["resize", "--scale", 2], ["rotate", "--angle", 5], ["sobel"], ["convolve", "--kernel", "1,-1"]):
        gpukit.fails(3, *words, a, *on, saying=r"2\^53")


@routes("convolve", only=["fft", "cufft"])
@pytest.mark.parametrize("dtype, spike", [("float32", 1e5), ("float32", 1e9), ("float32", 1e17), ("float64", 1e14)])
@pytest.mark.parametrize("shape, taps", [((9000,), (301,)), ((90, 100), (15, 17))])
def test_a_spike_spoils_no_distant_result(gpukit, route, dtype, spike, shape, taps):
    a, kernel = 1 + np.abs(random(shape, dtype)), np.abs(random(taps, "float64", 1))
    a.flat[0] = spike
    np.save(gpukit.folder / "k.npy", kernel)
    got = gpukit.compute(route, "convolve", a, "--kernel", "k.npy", "--mode", "valid")
    expected = signal.convolve(wide(a), kernel, "valid", method="direct")
    np.testing.assert_allclose(got, expected, rtol=1e-5 if dtype == "float32" else 1e-11)


@routes("convolve", only=["fft", "cufft"])
def test_a_loud_channel_spoils_no_quiet_one(gpukit, route):
    a = (1 + np.abs(random((3000, 2)))) * np.float32([1e6, 1e-3])
    got = gpukit.compute(route, "convolve", a, "--kernel", "box:201", "--axes", 0)
    np.testing.assert_allclose(got, ndimage.uniform_filter1d(wide(a), 201, axis=0), rtol=1e-5)


@pytest.mark.parametrize("border", ["reflect", "mirror", "nearest", "wrap", "constant"])
@pytest.mark.parametrize("flip", [[], ["--correlate"]])
def test_a_named_kernel_wider_than_the_array(gpukit, border, flip):
    a = random((3, 7), "float64")
    for side in (40, 41):
        line, expected = np.full(side, 1 / side), a
        for axis in (0, 1):
            expected = (ndimage.correlate1d if flip else ndimage.convolve1d)(expected, line, axis, mode=border)
        got = gpukit.array("convolve", a, "--kernel", f"box:{side}", "--border", border, *flip)
        assert_close(got, expected, roundings=1024)


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs memory of its own")
@pytest.mark.parametrize("name", ["gaussian", "unsharp"])
def test_memory_follows_the_array_and_not_the_kernel(gpukit, name):
    a = random((40, 50))
    words = ["convolve", a, "--kernel", f"{name}:500", "--backend", "cpu", "--threads", 1, "-o", "out.npy"]
    gpukit.alone().run(*words, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (64 << 20, 64 << 20)))
    blurred = ndimage.gaussian_filter(wide(a), 500)
    expected = blurred if name == "gaussian" else 2 * a - blurred
    np.testing.assert_allclose(np.load(gpukit.folder / "out.npy"), expected, atol=1e-5)


@routes("solve")
def test_least_squares_in_any_units(gpukit, route):
    units = np.array([1e12, 1, 1e-12, 1e5])
    a, x = random((40, 4), "float64") * units, np.array([1, -2, 3, 4]) / units
    np.testing.assert_allclose(gpukit.compute(route, "solve", a, a @ x), x, rtol=1e-10)
    assert gpukit.report["result"]["rank"] == 4 and not gpukit.notes
    twice = np.hstack([a, a[:, 1:2]])
    np.testing.assert_allclose(gpukit.compute(route, "solve", twice, a @ x), [x[0], -1, x[2], x[3], -1], rtol=1e-9)
    b = a.T @ random(40, "float64", 1)
    np.testing.assert_allclose(a.T @ gpukit.compute(route, "solve", a.T, b), b, rtol=1e-10)


def second_differences(n):
    return sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(n, n))


def matrix(gpukit, a):
    return gpukit.write("a.npz", saved(sparse.save_npz, sparse.csr_array(a)))


@backends
@pytest.mark.parametrize("method", ["auto", "cg", "minres", "bicgstab", "gmres"])
@pytest.mark.parametrize("penalty", [1e8, 1e30])
def test_penalty_rows_do_not_hide_the_others(gpukit, backend, method, penalty):
    a, b = sparse.kronsum(second_differences(25), second_differences(25)).tolil(), np.ones(625)
    for row in range(25):
        a[row, row], b[row] = penalty, penalty * (row / 7 + 1)
    got = gpukit.array(
        "sparse-solve", matrix(gpukit, a), b[:, None], "--method", method, "--backend", backend, "--verify"
    )
    scales = sparse.diags_array(1 / a.diagonal())
    np.testing.assert_allclose(got, spsolve((scales @ a).tocsc(), scales @ b)[:, None], rtol=1e-5)


@backends
@pytest.mark.parametrize("method", ["cg", "minres", "bicgstab", "gmres"])
@pytest.mark.parametrize("n", [40, 150, 500])
def test_the_digits_that_are_promised_are_there(gpukit, backend, method, n):
    a, x = second_differences(n) @ second_differences(n), np.arange(n) % 5 + 2.0
    words = ["sparse-solve", matrix(gpukit, a), a @ x, "--method", method, "--tol", 1e-7, "--backend", backend]
    job = gpukit.start(*words, "-o", "x.npy", stderr=-1, text=True)
    said = job.communicate()[1]
    if job.returncode == 3:
        assert "was not solved" in said
        return
    real = -np.log10(np.abs(np.load(gpukit.folder / "x.npy") - x).max() / x.max() + 1e-17)
    stated = re.search(r"trust about (\d+) digit", said)
    if "may be wrong" not in said:
        assert abs(int(stated[1]) + 0.5 - max(real, 0.5)) < 1 if stated else real > 4.5, said
    assert backend == "gpu" or "may be wrong" not in said


def test_the_report_says_how_much_was_checked(gpukit):
    for words in (["matmul", random((300, 200)), random((200, 400))], ["fft", random((300, 400))]):
        report = gpukit.json(*words, "--verify")["verify"]
        assert report["checked"] == report["total"] == 120000
    words = ["mandelbrot", "--size", "80x60", "--zoom", "1e20", "--center", "0,1", "--verify", "-o", "m.npy"]
    assert gpukit.json(*words)["verify"]["checked"] == 4800


@backends
def test_checksums_see_past_nan(gpukit, backend):
    a, b = random((200, 300)), random((300, 100), seed=1)
    a[5, 6], b[7, 8] = np.nan, np.inf
    for words in (["matmul", a, b], ["fft", a, "--axes", 1], ["convolve", np.tile(a, (3, 2)), "--kernel", "box:9"]):
        assert gpukit.json(*words, "--verify", "--backend", backend)["verify"]["passed"]


@pytest.mark.gpu
def test_jobs_that_once_failed_only_on_a_card(gpukit):
    on = ["--backend", "gpu"]
    gpukit.run("gen", "poisson", "--shape", "60x60x60", *on, "-o", "a.npz")
    assert sparse.load_npz(gpukit.folder / "a.npz").nnz == 7 * 60**3 - 6 * 60**2
    words = ["mandelbrot", "--size", "3000x2000", "--zoom", 300, "--center=-0.745,0.11", *on]
    whole = gpukit.array(*words)
    assert_equal(gpukit.array(*words, "--memory-limit", "8M"), whole)
    assert gpukit.report["pieces"] > 1


def test_a_scalar_file_in_a_streamed_expression(card):
    a = random((600, 500))
    words = ["eval", "a * k", "a=a.npy", "k=k.npy", "--backend", "gpu", "--memory-limit", "1M"]
    np.save(card.folder / "a.npy", a)
    np.save(card.folder / "k.npy", np.float32(3))
    assert_equal(card.array(*words), a * 3)
    assert card.report["pieces"] > 1
