"""NumPy's files, raw values and gzip."""

import gzip
import zipfile

import numpy as np
import pytest
from harness import DTYPES, assert_equal, backends, corpus_files, random, saved
from numpy.lib.recfunctions import structured_to_unstructured

TABLE = np.array([[1.5, -2, 3e-7], [4, 5.25, 6000]])


def npy_bytes(array, version=None):
    return saved(np.lib.format.write_array, array, version)


@pytest.mark.parametrize("dtype", DTYPES)
def test_npy_in_either_order(gpukit, dtype):
    a = random((3, 70, 5), dtype)
    for stored in (a, np.asfortranarray(a), a.astype(a.dtype.newbyteorder(">"))):
        assert_equal(gpukit.array("convert", stored), a)


@pytest.mark.parametrize("shape", [(), (5,), (0,), (2, 0, 3)])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_npy_versions_and_shapes(gpukit, shape, version):
    a = random(shape)
    assert_equal(gpukit.read(npy_bytes(a, version)), a)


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
        (npy_bytes(np.zeros(1, "V33")).replace(b"|V33", b"<c33"), "type"),
        (saved(np.savez, TABLE)[:-30], "truncated"),
        (saved(np.savez, TABLE).replace(TABLE.tobytes(), (TABLE + 1).tobytes()), "CRC"),
        (saved(np.savez), "no array"),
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
    ids=range(16),
)
def test_bad_files(gpukit, content, saying):
    gpukit.refuses(content, saying)


def test_raw(gpukit):
    a = random((4, 5), "uint16")
    (gpukit.folder / "a.bin").write_bytes(b"head" + a.tobytes())
    assert_equal(gpukit.array("convert", "a.bin", "--raw", "uint16:4x5:4"), a)
    gpukit.fails(1, "info", "a.bin", "--raw", "uint16:5x5", saying="truncated")


def test_raw_both_ways(gpukit):
    a = random((4, 5), "float32")
    assert_equal(gpukit.read(a.astype(">f4").tobytes(), "--raw", "float32be:4x5"), a)
    gpukit.run("transpose", a, "-o", "t.raw")
    assert (gpukit.folder / "t.raw").read_bytes() == a.T.tobytes()


def test_dates_and_long_doubles(gpukit):
    days = np.array([["2026-01-02", "1969-12-31"]], ">M8[D]")
    assert_equal(gpukit.array("convert", days), days.astype("int64"))
    for long, double in (("longdouble", "float64"), ("clongdouble", "complex128")):
        a = np.asfortranarray(random((3, 4), double).astype(long) / 3)
        assert_equal(gpukit.array("convert", a), a.astype(double))
        assert "rounded" in gpukit.notes


@pytest.mark.filterwarnings("ignore:Stored array in format")
@pytest.mark.parametrize(
    "dtype",
    [
        np.dtype("f4,f4"),
        np.dtype([("x", ">f8"), ("n", "u1"), ("k", "<i8"), ("on", "?")], align=True),
        np.dtype([("größe", "i2"), (("a title", "b"), "i4", (2, 2)), ("inner", [("p", "u2"), ("q", "i1")])]),
        np.dtype([("温度", "c8"), ("it's", "f2")]),
        np.dtype([("only", "u8")]),
    ],
    ids=range(5),
)
@pytest.mark.parametrize("order", "CF")
def test_a_structured_array_is_a_table_and_stays_structured(gpukit, dtype, order):
    a = np.zeros((4, 3), dtype, order)
    for i, name in enumerate(dtype.names):
        a[name] = np.arange(a[name].size).reshape(a[name].shape) + i
    assert_equal(gpukit.array("convert", a), a)
    table = structured_to_unstructured(a)
    np.testing.assert_array_equal(gpukit.array("transpose", a), table.swapaxes(0, 1))
    assert_equal(gpukit.array("convert", f"in1.npy:{dtype.names[0]}"), a[dtype.names[0]].astype(dtype[0].name))
    gpukit.run("convert", a, "-o", "a.npz")
    assert_equal(np.load(gpukit.folder / "a.npz")["arr_0"], a)


def test_fields_that_a_table_cannot_hold(gpukit):
    assert gpukit.array("convert", np.array([("ab", 1.5, 2)], "U3,f4,i2")).tolist() == [[1.5, 2]]
    assert "f0" in gpukit.notes
    gpukit.fails(2, "info", np.array([(2**60 + 1, 0.5)], "i8,f8"), saying="in2.npy:f0")
    assert gpukit.array("convert", "in2.npy:f0").tolist() == [2**60 + 1]
    gpukit.fails(2, "info", "in2.npy:z", saying="f0, f1")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_members(gpukit, save):
    a, b = random((40, 3), "int16"), np.asfortranarray(random((5, 7), "complex64"))
    save(gpukit.folder / "z.npz", a=a, **{"b:1": b}, label="text", things=np.array([{}]))
    assert_equal(gpukit.array("convert", "z.npz:a"), a)
    assert_equal(gpukit.array("convert", "z.npz:b:1"), b)
    assert_equal(gpukit.array("convert", "z.npz", "--pick", "a"), a)
    gpukit.fails(2, "convert", "z.npz", saying=r"a \(40 x 3 int16\), b:1 \(5 x 7 complex64\)")
    gpukit.fails(2, "info", "z.npz:c", saying="holds a ")
    gpukit.fails(1, "info", "z.npz:things", saying="pickled")
    assert_equal(gpukit.read(saved(save, a=a, label="text")), a)
    assert "label" in gpukit.notes


@pytest.mark.parametrize("shape", [(), (0, 3), (4, 5)])
def test_npz_is_written_to_files_and_pipes(gpukit, shape):
    a = random(shape)
    gpukit.run("convert", a, "-o", "a.npz", "--name", "x")
    assert_equal(np.load(gpukit.folder / "a.npz")["x"], a)
    piped = gpukit.run("convert", a, "-o", "-", "--format", "npz", "--name", "x").stdout
    assert piped == (gpukit.folder / "a.npz").read_bytes()
    gpukit.run("compare", "-", a, stdin=piped)


def test_a_colon_in_a_name_is_part_of_it(gpukit):
    assert_equal(gpukit.read(npy_bytes(TABLE), name="12:30.npy"), TABLE)
    gpukit.fails(2, "info", "12:30.npy:x", saying="picks nothing")
    gpukit.fails(2, "info", gpukit.write("t.csv", "1,2") + ":x", saying="picks nothing")


def test_a_workbook_is_named_for_what_it_is(gpukit):
    with zipfile.ZipFile(gpukit.folder / "a.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    gpukit.fails(1, "info", "a.xlsx", saying="as CSV")


def test_gzip_in_members_with_padding(gpukit):
    data = npy_bytes(TABLE)
    assert_equal(gpukit.read(gzip.compress(data[:50]) + gzip.compress(data[50:]) + bytes(600)), TABLE)


@corpus_files("formats/*.npy", "formats/carex*.npz")
def test_real_numpy_files(gpukit, path):
    loaded = np.load(path)
    for part, expected in {"": loaded}.items() if path.suffix == ".npy" else loaded.items():
        assert_equal(gpukit.array("convert", f"{path}:{part}" if part else path), expected)
