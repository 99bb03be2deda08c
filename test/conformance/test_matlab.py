import h5py
import numpy as np
import pytest
from harness import DTYPES, assert_equal, corpus_files, random, saved
from scipy import io, sparse

CLASSES = {"float64": "double", "float32": "single", "complex128": "double", "complex64": "single", "bool": "logical"}


def save73(path, variables):
    """As MATLAB's documentation lays out version 7.3."""

    def add(group, name, value):
        if isinstance(value, dict):
            item, kind = group.create_group(name), "struct"
            for field, inner in value.items():
                add(item, field, inner)
        elif sparse.issparse(value):
            item, kind = group.create_group(name), "double"
            item.attrs["MATLAB_sparse"] = np.uint64(value.shape[0])
            item.update(data=value.data, ir=value.indices.astype("u8"), jc=value.indptr.astype("u8"))
        else:
            stored = np.ascontiguousarray(value.T, "u1" if value.dtype == bool else None)
            if value.dtype.kind == "c":
                stored = stored.view([(part, value.real.dtype) for part in ("real", "imag")])
            item = group.create_dataset(name, data=stored, compression="gzip")
            kind = CLASSES.get(value.dtype.name, value.dtype.name)
        item.attrs["MATLAB_class"] = np.bytes_(kind)

    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            add(file, name, value)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def load73(path, name):
    with h5py.File(path) as file:
        a = file[name][()]
    return (a["real"] + 1j * a["imag"] if a.dtype.names else a).T


VERSIONS = {
    "4": lambda path, variables: io.savemat(path, variables, format="4"),
    "6": io.savemat,
    "7": lambda path, variables: io.savemat(path, variables, do_compression=True),
    "7.3": save73,
}


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "float16"])
def test_every_class_both_ways(gpukit, dtype):
    a = random((3, 5, 2), dtype)
    for version in ("6", "7", "7.3"):
        VERSIONS[version](gpukit.folder / "a.mat", {"x": a})
        assert_equal(gpukit.array("convert", "a.mat"), a)
    gpukit.run("convert", a, "-o", "b.mat")
    assert_equal(io.loadmat(gpukit.folder / "b.mat", mat_dtype=dtype == "bool")["A"], a)
    gpukit.run("convert", a, "-o", "c.mat", "--format", "mat73", "--name", "result")
    np.testing.assert_array_equal(load73(gpukit.folder / "c.mat", "result"), a)


@pytest.mark.parametrize("version", VERSIONS)
def test_variables_are_picked_by_name(gpukit, version):
    a = random((4, 3), "complex128")
    s = sparse.csc_array(random((6, 7), "float64") * random((6, 7), "bool"))
    VERSIONS[version](gpukit.folder / "a.mat", {"a": a, "s": s})
    assert_equal(gpukit.array("convert", "a.mat:a"), a)
    assert_equal(gpukit.array("convert", "a.mat:s"), s.toarray())
    assert gpukit.json("info", "a.mat:s")["result"]["sparse"]
    gpukit.fails(2, "convert", "a.mat", saying=r"a \(4 x 3.*s \(")
    gpukit.run("compare", "-", a, "--pick", "a", stdin=(gpukit.folder / "a.mat").read_bytes())


@pytest.mark.parametrize("version", ["6", "7", "7.3"])
def test_fields_of_structs(gpukit, version):
    s, b = sparse.csc_array(np.triu(random((5, 5), "float64"))), random((5, 1))
    VERSIONS[version](gpukit.folder / "a.mat", {"Problem": {"A": s, "aux": {"b": b}}})
    assert_equal(gpukit.array("convert", "a.mat:Problem.A"), s.toarray())
    assert_equal(gpukit.array("convert", "a.mat:Problem.aux.b"), b)


def test_what_is_not_numbers_is_passed_over(gpukit):
    mask = sparse.csc_array(random((9, 9), "bool"))
    variables = {"title": "run", "cells": np.array([1, "a"], object), "mask": mask, "more": {"note": "x"}}
    assert_equal(gpukit.read(saved(io.savemat, variables)), mask.toarray())
    assert "title, cells, more.note" in gpukit.notes
    gpukit.refuses(saved(io.savemat, {"title": "run"}), "only title")


@pytest.mark.parametrize("shape, stored", [((), (1, 1)), ((5,), (5, 1)), ((0, 3), (0, 3))])
def test_a_result_has_two_axes_at_least(gpukit, shape, stored):
    a = random(shape, "float16")
    gpukit.run("convert", a, "-o", "a.mat")
    assert_equal(io.loadmat(gpukit.folder / "a.mat")["A"], a.reshape(stored).astype("float32"))
    gpukit.fails(2, "convert", a, "-o", "a.mat", "--name", "2 x", saying="MATLAB name")


@pytest.mark.parametrize("version", ["7", "7.3"])
def test_a_flipped_bit_in_compressed_data_is_noticed(gpukit, version):
    VERSIONS[version](gpukit.folder / "a.mat", {"a": random((100, 100), "float64")})
    content = bytearray((gpukit.folder / "a.mat").read_bytes())
    content[30000] ^= 4
    gpukit.refuses(bytes(content), "damaged")


def test_no_damage_to_version_73_crashes_gpukit(gpukit):
    save73(gpukit.folder / "a.mat", {"a": {"s": sparse.csc_array(np.eye(3))}})
    content, rng, codes = np.fromfile(gpukit.folder / "a.mat", "u1"), np.random.default_rng(0), set()
    for _ in range(40):
        damaged = content.copy()
        damaged[rng.choice(512 + content[512:].nonzero()[0], 2)] = rng.integers(0, 256, 2)
        codes.add(gpukit.start("info", gpukit.write("b.mat", damaged.tobytes())).wait())
    assert 1 in codes and codes <= {0, 1}


@corpus_files("formats/*.mat")
def test_real_files(gpukit, path):
    if "hdf5" in path.name:
        expected = load73(path, "testdouble")
    else:
        (expected,) = (value for name, value in io.loadmat(path, spmatrix=False).items() if name[0] != "_")
    got = gpukit.array("convert", path)
    assert_equal(got, (expected.toarray() if sparse.issparse(expected) else expected).astype(got.dtype, casting="safe"))
