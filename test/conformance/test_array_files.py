import gzip
import io as memory

import numpy as np
import pytest
from harness import FLOATING, assert_equal, backends, corpus_files, random
from scipy import io, sparse

DTYPES = ["bool", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16", *FLOATING]
TABLE = np.array([[1.5, -2, 3e-7], [4, 5.25, 6000]])


def npy_bytes(array, version=None):
    stream = memory.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def read(gpukit, content, name="input"):
    (gpukit.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return gpukit.array("convert", name)


def refused(gpukit, content, saying, name="input"):
    (gpukit.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    gpukit.fails(1, "convert", name, "-o", "x.npy", saying=f"{name}.*{saying}")
    assert gpukit.files() == {name}


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_in_either_order(gpukit, dtype):
    a = random((3, 70, 5), dtype)
    for stored in (a, np.asfortranarray(a), a.astype(a.dtype.newbyteorder(">"))):
        assert_equal(gpukit.array("convert", stored), a)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_and_shapes(gpukit, shape, version):
    a = random(shape)
    assert_equal(read(gpukit, npy_bytes(a, version)), a)


@backends
def test_npy_larger_than_the_ring_in_any_layout(gpukit, backend):
    a = random((1501, 1103), "float64")
    for stored in (a, a.astype(">f8"), np.asfortranarray(a)):
        assert_equal(gpukit.array("transpose", stored, "--backend", backend), a.T)


@backends
@pytest.mark.parametrize("source", ["float32", "float64", "int64", "uint16", "bool", "float16"])
def test_types_round_and_saturate(gpukit, backend, source):
    with np.errstate(all="ignore"):
        a = np.array([[0, 1, 2.5, 3.5, 100, 300, 60000], [-1, -0.4, -200, -40000, 1e9, 127, 128]]).astype(source)
    for target in DTYPES:
        kind = np.dtype(target).kind
        with np.errstate(all="ignore"):
            expected = a.astype(target)
        if kind in "iu":
            limits = np.iinfo(target)
            expected = np.array(
                [[min(max(round(min(float(v), 1e30)), limits.min), limits.max) for v in row] for row in a], target
            )
        assert_equal(gpukit.array("transpose", a, "--dtype", target, "--backend", backend), expected.T)


@pytest.mark.parametrize(
    "content, saying",
    [
        (b"", "empty"),
        (npy_bytes(TABLE)[:-1], "truncated"),
        (npy_bytes(TABLE)[:40], "truncated"),
        (npy_bytes(np.array([{}])), "pickled"),
        (npy_bytes(np.array(["a"])), "type"),
        (npy_bytes(np.zeros(1, "i4,f4")), "structured"),
        (npy_bytes(TABLE).replace(b"(2, 3), }        ", b"(99999999999, 3)}"), "truncated"),
        (
            npy_bytes(TABLE).replace(b"(2, 3), }" + b" " * 20, b"(99999999999, 99999999999), }"),
            "larger than any memory",
        ),
        (gzip.compress(npy_bytes(TABLE))[:-9], "truncated"),
        (b"II*\0" + bytes(50), "TIFF"),
        (bytes(range(256)), "unknown kind"),
        (b"hello\nworld\n", "no table"),
        ("1,2\n".encode("utf-16"), "UTF-16"),
    ],
    ids=range(13),
)
def test_bad_files(gpukit, content, saying):
    refused(gpukit, content, saying)


def test_raw(gpukit):
    a = random((4, 5), "uint16")
    (gpukit.folder / "a.bin").write_bytes(b"head" + a.tobytes())
    assert_equal(gpukit.array("convert", "a.bin", "--raw", "uint16:4x5:4"), a)
    gpukit.fails(1, "info", "a.bin", "--raw", "uint16:5x5", saying="truncated")


@pytest.mark.parametrize(
    "text",
    [
        "1.5,-2,3e-7\n4,5.25,6000",
        "\ufeff1.5,-2,3e-7\r\n4,5.25,6000\r\n",
        "1.5,-2,3e-7\r4,5.25,6000\r",
        "1.5\t-2\t3e-7\n4\t5.25\t6000\n",
        "  1.5   -2  3.0D-07\n +4 5.25 6000 \n",
        "1,5;-2;3E-07\n4;5,25;6000\n",
        '"1,5","-2","3e-7"\n"4","5,25","6000"\n',
        "1.5, -2, 3e-7,\n4, 5.25, 6000,\n",
        "Run 7 of 2024\n\na,b,c\n1.5,-2,3e-7\n,,\n4,5.25,6000\n\n",
        "# made by hand\n1.5,-2,3e-7 # first\n4,5.25,6000\n",
        ",a,b,c\n0,1.5,-2,3e-7\n1,4,5.25,6000\n",
        ",0,1,2\n0,1.5,-2,3e-7\n1,4,5.25,6000\n",
        "Title;;\nx;y;z\n1,5;-2;3e-7\n4;5,25;6000\n",
    ],
)
def test_tables_as_people_save_them(gpukit, text):
    assert_equal(read(gpukit, text), TABLE)


def test_what_a_table_skips_is_mentioned(gpukit):
    assert_equal(read(gpukit, "volts\n1\n\n2\nnan\n-inf\n"), np.array([1, 2, np.nan, -np.inf]))
    assert len(gpukit.report["notes"]) == 2
    assert read(gpukit, "x,y,z\n1,2,\n3,4,\n").shape == (2, 2)
    assert "no values" in gpukit.report["notes"][1]


@pytest.mark.parametrize(
    "text, saying",
    [
        ("1,2\n3\n", "line 2, column 2"),
        ("1,2,3\n4,,6\n", "line 2, column 2.*empty"),
        ("1,2,x3\n4,5,6\n", "line 1, column 3"),
        ("x1,2\n4,5\n", "line 1, column 1"),
        ("1\t\t3\n\t5\t6\n", "line 1, column 2"),
        ("NA\n1\n", "line 1, column 1"),
        ("1\n#N/A\n2\n", "line 2"),
        ("1,234\t5\n2,500\t6\n", "thousands"),
        ("1,5;2.5\n", "mixes"),
    ],
)
def test_tables_that_cannot_be_trusted(gpukit, text, saying):
    refused(gpukit, text, saying)


@pytest.mark.parametrize("dtype", [*FLOATING, "int32"])
@pytest.mark.parametrize("name, separator", [("t.csv", ","), ("t.tsv", "\t"), ("t.txt.gz", None)])
def test_written_tables_read_back_exactly(gpukit, dtype, name, separator):
    a = random((300, 70), dtype)
    gpukit.run("convert", a, "-o", name)
    wide = a.astype(np.result_type(dtype, "float64"))
    assert_equal(np.loadtxt(gpukit.folder / name, wide.dtype, delimiter=separator), wide)
    assert_equal(gpukit.array("convert", name), wide)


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
        read(gpukit, BANNER.lower()[1:] + "% c\n\n2 2 3\r\n2 2 .5\n1 2 1\n2 2 1D0\n"), np.array([[0, 1], [0, 1.5]])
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
        (BANNER.replace("real", "unreal"), "banner"),
        ("2 2 1\n1 1 1\n", "no Matrix Market banner"),
    ],
)
def test_bad_matrix_market(gpukit, text, saying):
    refused(gpukit, text, saying, "a.mtx")


@corpus_files(
    "sparse/*.mtx",
    "sparse/qc324.mtx.gz",
    "formats/matrix_*.mtx*",
    "formats/generated_*.mtx",
)
def test_real_matrix_market_files(gpukit, path):
    assert_equal(gpukit.array("convert", path), sparse.coo_array(io.mmread(path, spmatrix=False)).toarray())


@corpus_files("formats/*.npy")
def test_real_npy_files(gpukit, path):
    expected = np.load(path)
    if expected.dtype.names:
        gpukit.fails(1, "info", path, saying="structured")
    else:
        assert_equal(gpukit.array("convert", path), expected)
