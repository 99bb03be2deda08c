"""The Python module on NumPy and SciPy arrays: its functions, arguments, results and failures."""

import inspect
import pickle
import re

import numpy as np
import pytest
from harness import DTYPES, ROOT, assert_close, assert_equal, backends, gpu_problem, random, wide
from module import gk, output_of
from scipy import ndimage, signal, sparse
from scipy.sparse.linalg import spsolve

A, B, SQUARE = random((40, 30)), random((30, 20), seed=1), random((30, 30), "float64")
SOUND = random((6000,))
BLOBS = ndimage.gaussian_filter(random((64, 48)), 2)
MASK = BLOBS > 0.1
LABELS = ndimage.label(MASK)[0].astype("uint32")
DEFINITE = SQUARE @ SQUARE.T + np.eye(30)

# For each operation: its words, and its options as the command has them.
CALLS = {
    "matmul": ([A, B], {}),
    "solve": ([SQUARE, B], {}),
    "svd": ([A], {"rank": 5}),
    "eig": ([DEFINITE], {}),
    "pca": ([A], {"rank": 3}),
    "nearest": ([A, SQUARE.astype("float32")], {"count": 3}),
    "transpose": ([A], {}),
    "fft": ([A], {"inverse": True}),
    "spectrogram": ([SOUND], {"length": 256}),
    "psd": ([SOUND], {"rate": 8000, "length": 256}),
    "filter": ([SOUND], {"rate": 8000, "lowpass": "1k"}),
    "resample": ([SOUND], {"rate": 8000, "to": 6000}),
    "convolve": ([A], {"kernel": B[:3, :5].copy()}),
    "sobel": ([A], {}),
    "rotate": ([A], {"angle": 12.5}),
    "resize": ([A], {"scale": 1.5}),
    "find": ([A[5:12, 7:15].copy(), A], {}),
    "median": ([A], {"size": 3}),
    "morph": (["erode", MASK], {"size": 3}),
    "threshold": ([BLOBS], {}),
    "label": ([MASK], {}),
    "distance": ([MASK], {}),
    "measure": ([LABELS, BLOBS], {}),
    "warp": ([A], {"matrix": np.array([[1, 0.1, 2], [0, 1, -1.5]])}),
    "register": ([np.stack([BLOBS, np.roll(BLOBS, 2, 0)])], {}),
    "combine": ([A, A * 2, A + 1], {}),
    "debayer": ([random((32, 32), "uint16")], {"pattern": "RGGB"}),
    "deconvolve": ([np.abs(A)], {"psf": "gaussian:1", "iterations": 3}),
    "overlay": ([BLOBS, LABELS], {}),
    "mandelbrot": ([], {"size": "40x30"}),
    "sparse_solve": ([DEFINITE, SQUARE[0]], {"tol": 1e-10}),
    "eval": (["sin(x) * 2", A], {}),
    "select": (["x > 1", A], {}),
    "sort": ([A], {}),
    "scan": ([A], {}),
    "histogram": ([A], {"bins": 7}),
    "plot": ([SOUND], {}),
    "slice": ([A, "3:20:2,5"], {}),
    "stack": ([A, A + 1], {}),
    "concat": ([A, A + 1], {}),
    "pad": ([A], {"width": 2}),
    "gen": (["normal"], {"shape": "5x4", "seed": 3}),
    "convert": ([A], {"dtype": "float16"}),
    "info": ([A], {}),
    "compare": ([A, A], {}),
}


def test_every_operation_has_a_call_below():
    by_hand = {"read", "write", "factorize", "last_report", "release_memory"}
    assert {name for name in gk.__all__ if inspect.isfunction(getattr(gk, name))} == CALLS.keys() | by_hand
    commands = re.findall(r"^## (?:gpukit )?([a-z-]+)$", (ROOT / "docs/commands.md").read_text(), re.MULTILINE)
    tools = {"kernel", "batch", "warm", "devinfo", "bandwidth", "doctor", "bench", "completion", "help"}
    assert {name.replace("-", "_") for name in commands} - tools == CALLS.keys()


@backends
@pytest.mark.parametrize("name", CALLS)
def test_a_function_gives_the_commands_bits(gpukit, name, backend):
    arguments, options = CALLS[name]
    picture = gpukit.folder / "module.png" if name == "plot" else None
    got = getattr(gk, name)(*arguments, **options, backend=backend, out=picture)
    ran_on = gk.last_report()["backend"]
    words = [name.replace("_", "-"), *arguments, "--backend", backend]
    for option, value in options.items():
        words += [f"--{option}"] if value is True else [f"--{option}", value]
    if backend == "gpu" and name in ("matmul", "fft"):  # the choice depends on which libraries are open already
        words += ["--variant", gk.last_report()["variant"]]
    if picture:
        gpukit.run(*words, "-o", "command.png")
        assert picture.read_bytes() == (gpukit.folder / "command.png").read_bytes()
        return
    if isinstance(got, dict):
        expected = gpukit.json(*words)["result"]
        assert got.keys() == expected.keys()
        assert all(got[key] == expected[key] for key in got.keys() - {"format"})
        return
    parts = got._asdict() if isinstance(got, tuple) else {"": got}
    outputs = [word for part in parts for word in ("-o", f"{part}={part}.npy" if part else "out.npy")]
    assert gpukit.json(*words, *outputs)["backend"] == ran_on
    for part, array in parts.items():
        expected = np.load(gpukit.folder / f"{part or 'out'}.npy")
        assert (array.shape, array.dtype) == (expected.shape, expected.dtype)
        assert array.tobytes() == expected.tobytes()


def test_earlier_calls_do_not_change_the_cpus_bits(gpukit):
    gk.matmul(A, B, variant="openblas")
    assert_equal(gk.matmul(A, B, backend="cpu"), gpukit.alone().array("matmul", A, B, "--backend", "cpu"))


def misaligned(array):
    moved = np.ndarray(array.shape, array.dtype, np.empty(array.nbytes + 1, np.uint8), 1)
    moved[...] = array
    return moved


@backends
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_and_layout(dtype, backend):
    a = random((9, 8, 7), dtype)
    views = [a, a.T, a[::-2, 1:], a[:, :, ::3], a.ravel()[1:], a[:0], np.asfortranarray(a), misaligned(a)]
    views += [np.broadcast_to(a[0], a.shape), np.frombuffer(a.tobytes(), dtype), a.astype(a.dtype.newbyteorder())]
    for view in views:
        assert_equal(gk.transpose(view, axes=[*range(view.ndim)][::-1], backend=backend), view.T.astype(dtype))
    assert_equal(a, random((9, 8, 7), dtype))


@backends
@pytest.mark.parametrize("rows", [4, 700])
def test_out_may_have_any_strides_or_be_an_input(backend, rows):
    a = random((rows, rows), "float64")
    expected = a @ a
    for out in (np.empty_like(a), np.empty_like(a).T, np.empty((rows, 2 * rows))[:, ::2], a):
        assert gk.matmul(a, a, out=out, backend=backend) is out
        assert_close(out, expected, roundings=200)


def test_python_values_as_options_and_words():
    assert_close(gk.convolve(A, kernel=[[1, 2, 1]], mode="valid"), signal.convolve2d(wide(A), [[1, 2, 1]], "valid"))
    assert_equal(gk.convert(A, dtype=np.float64), A.astype("float64"))
    assert_equal(gk.slice(A, np.s_[2:9:3, -1]), A[2:9:3, -1])
    assert_equal(gk.stack([A, A * 2], axis=1), np.stack([A, A * 2], 1))
    assert_equal(gk.eval("k * a + b", a=A, b=A[0], k=2), 2 * A + A[0])
    assert_equal(gk.median(A, size=3.0), ndimage.median_filter(A, 3))
    assert_equal(gk.matmul([[1, 2]], [[3], [4]]), np.array([[11]]))
    assert np.isnan(gk.convert(np.ma.masked_equal([1, 2, 3], 2))).tolist() == [False, True, False]


def test_several_results_are_a_named_tuple():
    result = s, u, vt = gk.svd(A)
    assert result._fields == ("s", "u", "vt")
    assert_close(u * s @ vt, wide(A), roundings=200)
    assert_close(gk.svd(A, results="s"), np.linalg.svdvals(wide(A)))
    assert_equal(pickle.loads(pickle.dumps(result)).vt, vt)


def test_files_and_tables(tmp_path):
    gk.write(tmp_path / "a.ome.tif", np.stack([A, A]), dims="ZYX")
    assert gk.info(tmp_path / "a.ome.tif")["dims"] == "ZYX"
    assert_equal(gk.read(str(tmp_path / "a.ome.tif"))[1], A)
    (tmp_path / "t.csv").write_text("mass,größe\n3,1.5\n1,2.5\n")
    table = gk.read(tmp_path / "t.csv")
    assert table.dtype.names == ("mass", "größe")
    assert gk.sort(table, by="mass")["größe"].tolist() == [2.5, 1.5]
    assert gk.transpose(A, out=tmp_path / "t.npy") is None
    assert_equal(np.load(tmp_path / "t.npy"), A.T)


def laplacian(size=30):
    line = sparse.diags([-1.0, 2.0, -1.0], [-1, 0, 1], (size, size))
    return sparse.kronsum(line, line).tocsr()


@backends
@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "dia"])
def test_sparse_matrices(layout, backend):
    matrix, b = laplacian(), random((900,), "float64")
    x = gk.sparse_solve(matrix.asformat(layout), b, tol=1e-12, backend=backend)
    np.testing.assert_allclose(x, spsolve(matrix, b), atol=1e-9)
    upper = sparse.triu(matrix).asformat(layout)
    assert (gk.transpose(upper) != upper.T).nnz == 0


@backends
@pytest.mark.parametrize("options", [{}, {"method": "cg"}])
def test_factorize_outlasts_its_matrix_a_failure_and_other_types(backend, options):
    matrix = laplacian()
    solve = gk.factorize(changed := matrix.copy(), tol=1e-12, backend=backend, **options)
    changed.data[:] = 0
    sides = [random((900,), "float64", seed) for seed in range(3)]
    for b in (*sides, sides[0][:5], sides[1], sides[0].astype("float32"), sides[1] * 1j, np.stack(sides, 1)):
        if len(b) == 5:
            with pytest.raises(gk.UsageError):
                solve(b)
        else:
            np.testing.assert_allclose(solve(b), spsolve(matrix, wide(b)), atol=1e-8)


@pytest.mark.parametrize(
    "call, error, kind, saying",
    [
        (lambda: gk.matmul(A, A), ValueError, "usage", "40 x 30"),
        (lambda: gk.matmul(A, B, precison="tf32"), ValueError, "usage", "Did you mean precision"),
        (lambda: gk.matmul(A, B, out=np.empty((2, 2))), ValueError, "usage", "40 x 20"),
        (lambda: gk.transpose(A, out=np.broadcast_to(np.float32(0), (30, 40))), ValueError, "usage", "writable"),
        (lambda: gk.transpose([None]), ValueError, "usage", "Python objects"),
        (lambda: gk.read("no such file.npy"), OSError, "file", "no such file.npy"),
        (lambda: gk.solve(np.ones((3, 3)), np.ones(3)), Exception, "answer", "singular"),
        (lambda: gk.gen("normal", shape=(1 << 21, 1 << 21)), MemoryError, "memory", "memory"),
    ],
)
def test_a_failure_raises_and_the_next_call_works(call, error, kind, saying):
    with pytest.raises(error, match=saying) as caught:
        call()
    assert isinstance(caught.value, gk.Error)
    assert pickle.loads(pickle.dumps(caught.value)).kind == kind
    assert_close(gk.matmul(A, B), wide(A) @ wide(B))


@pytest.mark.parametrize("name, arguments", [("gen", ["normal"]), ("eval", ["i0 + i1"])])
def test_a_result_larger_than_memory_is_never_allocated(monkeypatch, name, arguments):
    """NumPy cannot be left to refuse it. Under a control group or vm.overcommit_memory=1, it would get the array."""
    monkeypatch.setattr(np, "empty", lambda *_: pytest.fail("it was allocated"))
    with pytest.raises(gk.OutOfMemoryError, match=r"needs [\d,.]+ GiB of memory"):
        getattr(gk, name)(*arguments, shape=(1 << 21, 1 << 21))


def test_a_result_larger_than_a_memory_limit_can_go_to_a_file(tmp_path):
    code = """import resource, gpukit, pytest
resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
ones = {"shape": (1100, 1 << 20), "dtype": "uint8", "backend": "cpu", "threads": 2}
with pytest.raises(gpukit.OutOfMemoryError, match="needs 1.07 GiB of memory, but this process can have 1.00 GiB"):
    gpukit.gen("ones", **ones)
gpukit.gen("ones", **ones, out="ones.zarr")
print(gpukit.slice("ones.zarr", "-1,-2:"))"""
    assert output_of(code, cwd=tmp_path, OPENBLAS_NUM_THREADS="1") == "[1 1]\n"


def test_a_missing_gpu_has_its_own_error():
    if not gpu_problem():
        pytest.skip("there is a GPU")
    with pytest.raises(gk.NoGpuError):
        gk.transpose(A, backend="gpu")
    assert gk.last_report()["error"]["kind"] == "no_gpu"


def test_notes_are_warnings_at_the_callers_line():
    with pytest.warns(gk.Note, match="decimal places") as notes:
        gk.mandelbrot(size="4x3", center="0,1", zoom="1e20")
    assert notes[0].filename == __file__


@backends
def test_a_result_outlives_its_inputs_and_later_calls(backend):
    for size in (5, 600):
        a = random((size, size))
        expected, same, turned = a.copy(), gk.convert(a, backend=backend), gk.transpose(a, backend=backend)
        a[:] = 0
        del a
        gk.transpose(np.ones_like(expected), backend=backend)
        gk.release_memory()
        assert_equal(same, expected)
        assert_equal(turned, expected.T)


def test_help_and_stubs_come_from_the_declarations():
    assert "precision" in inspect.signature(gk.matmul).parameters
    assert "tf32" in gk.matmul.__doc__
    stubs = output_of("from gpukit._stubs import main; main()")
    compile(stubs, "__init__.pyi", "exec")
    assert all(f"def {name}(" in stubs for name in CALLS)


@pytest.mark.slow
def test_the_manuals_examples(tmp_path):
    pytest.importorskip("distributed")
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    gk.write(tmp_path / "in.zarr", volume := random((20, 40, 40), "uint16"), chunks="10x20x20")
    output_of("\n".join(block for block in blocks if "torch" not in block), cwd=tmp_path)
    assert_equal(gk.read(tmp_path / "out.zarr"), ndimage.median_filter(volume, 3))
