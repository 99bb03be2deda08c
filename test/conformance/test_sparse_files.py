"""Matrix Market and SciPy's .npz, and what info, compare and pictures make of a sparse matrix."""

from io import StringIO

import numpy as np
import pytest
from harness import assert_equal, corpus_files, random, saved
from PIL import Image
from scipy import io, sparse


def read_sparse(gpukit, name, *options):
    gpukit.json("convert", name, *options, "-o", "out.npz")
    matrix = sparse.csr_array(sparse.load_npz(gpukit.folder / "out.npz"))
    assert matrix.has_canonical_format
    return matrix


def assert_same(got, expected):
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype)
    assert (got != expected).nnz == 0


@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
@pytest.mark.parametrize("form", [np.asarray, sparse.coo_array])
def test_matrix_market_both_ways(gpukit, symmetry, form):
    z = random((6, 6), "complex128") * random((6, 6), "bool")
    a = {"general": z[:4], "symmetric": z + z.T, "skew-symmetric": z - z.T, "hermitian": z + z.conj().T}[symmetry]
    io.mmwrite(gpukit.folder / "a.mtx", form(a), symmetry=symmetry)
    assert_equal(gpukit.array("convert", "a.mtx"), a)
    gpukit.run("convert", "a.mtx", "-o", "b.mtx.gz")
    back = io.mmread(gpukit.folder / "b.mtx.gz", spmatrix=False)
    assert sparse.issparse(back) == (form is not np.asarray)
    assert_equal(sparse.coo_array(back).toarray(), a)


BANNER = "%%MatrixMarket matrix coordinate real general\n"


def test_matrix_market_duplicates_are_summed(gpukit):
    assert_equal(
        gpukit.read(BANNER.lower()[1:] + "% c\n\n2 2 3\r\n2 2 .5\n1 2 1\n2 2 1D0\n"), np.array([[0, 1], [0, 1.5]])
    )


@pytest.mark.parametrize(
    "text, saying",
    [
        (BANNER + "2 2 2\n1 1 1\n", "truncated"),
        (BANNER + "2 2 1\n3 1 1\n", "line 3.*index"),
        (BANNER + "2 2 1\n0 1 1\n", "index"),
        (BANNER + "2 2 1\n1 1\n", "missing"),
        (BANNER + "2 2 1\n1 1 1\n2 2 1\n", "more than"),
        (BANNER + "2 2 1\n1 1 1 2\n", "more than"),
        (BANNER + "2 2 99999999999\n", "truncated"),
        (BANNER + "2 2 1\n1.5 1 1\n", "index"),
        (BANNER + "% no sizes\n", "truncated"),
        (BANNER.replace("coordinate", "array") + "2 2\n1\n2\n3\n", "truncated"),
        (BANNER.replace("real", "integer") + f"1 1 2\n1 1 {2**62}\n1 1 {2**62}\n", "overflow"),
        (BANNER.replace("real", "unreal"), "banner"),
        ("2 2 1\n1 1 1\n", "no Matrix Market banner"),
    ],
)
def test_bad_matrix_market(gpukit, text, saying):
    gpukit.refuses(text, saying, "a.mtx")


@pytest.mark.parametrize(
    "banner, body",
    [
        ("coordinate general", "2 2 2\n1 2 3\n2 1 4"),
        ("coordinate integer", "2 2 2\n\t1\t2\t3.0 % why\n\n2.000e+00 1 +4\n\n"),
        ("array real general", "% " + "x" * 9000 + "\n2 2\n0 4\n3 0\n"),
    ],
    ids=range(3),
)
def test_loose_matrix_market(gpukit, banner, body):
    assert gpukit.read(f"\ufeff%%MatrixMarket matrix {banner}\n{body}").tolist() == [[0, 3], [4, 0]]


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_a_large_jumbled_file_with_duplicates(gpukit, symmetry):
    rng = np.random.default_rng(0)
    rows, columns = np.sort(rng.integers(1, 1500, (2, 300000)), axis=0)[::-1]
    lines = np.column_stack([rows, columns, rng.integers(-99, 99, len(rows)) / 8])
    text = (BANNER.replace("general", symmetry) + "2000 2000 300000\n").encode()
    gpukit.write("a.mtx", text + saved(np.savetxt, lines, "%d %d %.6f"))
    expected = io.mmread(gpukit.folder / "a.mtx", spmatrix=False).tocsr()
    for threads in (1, 3):
        assert_same(read_sparse(gpukit, "a.mtx", "--threads", threads), expected)
    lines[250000, 0] = 2001
    gpukit.refuses(text + saved(np.savetxt, lines, "%d %d %.6f"), "line 250003.*2001")


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["float32", "complex128", "uint64", "int8", "bool"])
def test_scipy_npz(gpukit, form, dtype):
    a = sparse.csr_array(random((6, 9), dtype) * random((6, 9), "bool", 1))
    sparse.save_npz(gpukit.folder / "a.npz", a.tobsr((2, 3)) if form == "bsr" else a.asformat(form))
    assert_same(read_sparse(gpukit, "a.npz"), a)


@pytest.mark.parametrize(
    "form, parts",
    [
        ("csr", {"indptr": [0, 1, 2], "indices": [0, 2]}),
        ("csr", {"indptr": [0, 1, 2], "indices": [0, -1]}),
        ("csc", {"indptr": [0, 2, 1], "indices": [0, 1]}),
        ("csr", {"indptr": [0, 1, 3], "indices": [0, 1, 1]}),
        ("csr", {"indptr": [0, 2], "indices": [0, 1]}),
        ("csr", {"indptr": [0, 1, 2], "indices": [0.5, 1]}),
        ("coo", {"row": [0, 2**32], "col": [0, 0]}),
        ("coo", {"row": [0], "col": [0, 0]}),
        ("bsr", {"indptr": [0, 1, 2], "indices": [0, 1]}),
        ("dia", {"offsets": [0]}),
    ],
)
def test_indices_are_checked(gpukit, form, parts):
    gpukit.refuses(saved(np.savez, format=form, shape=[2, 2], data=[1.0, 2], **parts), "damaged")


@pytest.mark.parametrize(
    "rows, symmetry",
    [
        ([[2, 1, 0], [1, -3, 0], [0, 0, 0]], "symmetric"),
        ([[1, 1j], [-1j, 2]], "hermitian"),
        ([[0, 2], [-2, 0]], "skew-symmetric"),
        ([[1, 2], [3, 4]], "general"),
        ([[1, 0, 5], [0, 1, 0]], "general"),
    ],
)
def test_info_describes_the_structure(gpukit, rows, symmetry):
    a = np.array(rows)
    io.mmwrite(gpukit.folder / "a.mtx", sparse.coo_array(a), symmetry="general")
    lengths, diagonal = (a != 0).sum(axis=1), a.diagonal().real
    expected = {
        "symmetry": symmetry,
        "symmetric_pattern": np.array_equal(a != 0, a.T != 0),
        "diagonal_zero": (diagonal == 0).sum(),
        "diagonal_positive": (diagonal > 0).sum(),
        "diagonal_negative": (diagonal < 0).sum(),
        "row_length_min": lengths.min(),
        "row_length_mean": lengths.mean(),
        "row_length_max": lengths.max(),
        "empty_rows": (lengths == 0).sum(),
        "bandwidth": abs(np.subtract(*a.nonzero())).max(),
    }
    assert expected.items() <= gpukit.json("info", "a.mtx")["result"].items()


def test_a_picture_shows_the_pattern(gpukit):
    a = random((30, 50), "complex128") * random((30, 50), "bool")
    io.mmwrite(gpukit.folder / "a.mtx", sparse.coo_array(a))
    gpukit.run("convert", "a.mtx", "-o", "a.png")
    assert_equal(np.asarray(Image.open(gpukit.folder / "a.png")) == 0, a != 0)
    sparse.save_npz(gpukit.folder / "b.npz", sparse.eye_array(1024 * 500).tocsr())
    gpukit.run("convert", "b.npz", "-o", "b.tif")
    assert_equal(np.asarray(Image.open(gpukit.folder / "b.tif")) == 0, np.eye(1024, dtype=bool))


def test_sparse_matrices_are_compared_without_expanding_them(gpukit):
    size = "1000000 1000000"
    gpukit.write("a.mtx", f"{BANNER}{size} 2\n1 1 1\n7 9 0\n")
    gpukit.write("b.mtx", f"{BANNER}{size} 2\n1 1 1\n7 5 0.25\n")
    assert gpukit.json("compare", "a.mtx", "b.mtx", code=3)["result"]["max_difference"] == 0.25
    gpukit.run("compare", "b.mtx", "a.mtx", "--atol", 0.25)


def by_the_specification(text):
    """For the files that SciPy refuses: vectors, and general coordinate files with odd banners or line ends."""
    banner, *lines = text.lower().splitlines()
    sizes, *entries = ([float(word) for word in line.split()] for line in lines if line.strip()[:1] not in "%")
    if "array" in banner:
        return np.ravel(entries)
    array = np.zeros([int(size) for size in sizes[:-1]])
    for *place, value in entries:
        array[tuple(int(index) - 1 for index in place)] += value
    return array


@corpus_files("sparse/*.mtx*", "sparse/*.npz", "formats/*.mtx*", "formats/csc*.npz", "formats/*.rua")
def test_real_sparse_files(gpukit, path):
    if path.name in ("fs_183_6.rua", "e05r0500_no_banner.mtx.gz"):
        gpukit.fails(1, "info", path, saying="Harwell-Boeing" if path.suffix == ".rua" else "no Matrix Market banner")
        return
    if path.name.startswith(("vector_", "permissive_", "windows_")):
        expected = by_the_specification(path.read_text())
    elif path.name in ("west0067_jumbled.mtx", "fullcsa.mtx"):  # SciPy stops at their comments among the entries
        banner, *lines = path.read_text().splitlines()
        expected = io.mmread(StringIO("\n".join([banner, *(x for x in lines if x[:1] != "%"), ""])), spmatrix=False)
    else:
        expected = sparse.load_npz(path) if path.suffix == ".npz" else io.mmread(path, spmatrix=False)
    if sparse.issparse(expected):
        assert_same(read_sparse(gpukit, path), sparse.csr_array(expected))
    else:
        assert_equal(gpukit.array("convert", path), expected)
