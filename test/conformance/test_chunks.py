"""Files of chunks are read and written in parts, and give what whole arrays give."""

import zipfile

import h5py
import numpy as np
import pytest
import tifffile
import zarr
from harness import assert_close, assert_equal, random
from scipy import ndimage

A = random((37, 130, 150), "uint16") >> 4
FILES = ["a.zarr --chunks 8x48x64", "a.h5 --compress zstd --chunks 5x50x40", "a.h5", "a.fits", "a.fz", "a.nii", "a.mrc"]
FILES += ["a.nii.gz", "a.tif", "a.ome.tif --compress deflate", "a.tif --compress zstd --chunks 32x48"]


@pytest.mark.parametrize("file", FILES)
@pytest.mark.parametrize("place", ["cpu", "gpu"])
def test_a_chain_runs_in_tiles_from_and_to_every_format(gpukit, rig, file, place):
    name, *options = file.split()
    gpukit.run("convert", A, "--dims", "ZYX", "-o", name, *options)
    limit = "3M" if name.endswith(".gz") else "1M"  # a gzipped input is held whole
    # The rig has a fake card.
    tool, expected = (gpukit if place == "cpu" else rig), ndimage.gaussian_filter(A.astype(float), 1)
    words = ["convolve", name, "--kernel", "gaussian:1", "--backend", place, "--memory-limit", "800K"]
    tool.json(*words, "--host-memory-limit", limit, "-o", "b" + name, *options)
    assert tool.report["pieces"] > 4
    assert_close(gpukit.array("convert", "b" + name), expected)


@pytest.mark.parametrize("name", ["a.zarr", "a.h5"])
def test_a_whole_result_goes_from_the_card_to_chunks(gpukit, rig, name):
    rig.run("probe", A, "--backend", "gpu", "-o", name, "--chunks", "8x48x64")
    assert_close(gpukit.array("convert", name), A.astype(float))


def test_slice_and_a_brief_info_read_only_what_they_need(gpukit):
    """The other chunks are damaged."""
    zarr.create_array(gpukit.folder / "a.zarr", data=A, chunks=(8, 130, 150))
    with h5py.File(gpukit.folder / "a.h5", "w") as file:
        chunks = file.create_dataset("a", data=A, chunks=(8, 130, 150), compression="gzip").id
        places = {"a.h5": chunks.get_chunk_info(0).byte_offset}
    tifffile.imwrite(gpukit.folder / "a.tif", A, imagej=True, compression="zlib", metadata={"axes": "ZYX"})
    with tifffile.TiffFile(gpukit.folder / "a.tif") as file:
        places["a.tif"] = file.pages[0].dataoffsets[0]
    for path, place in {**places, "a.zarr/c/0/0/0": 0}.items():
        with (gpukit.folder / path).open("r+b") as file:
            file.seek(place)
            file.write(b"damage")
        name = path.split("/")[0]
        assert_equal(gpukit.array("slice", name, "20"), A[20])
        facts = gpukit.json("info", name, "--brief")["result"]
        assert (facts["shape"], facts["mean"]) == (list(A.shape), None)
        gpukit.fails(1, "info", name, saying="damaged")


def test_info_takes_its_statistics_in_tiles(gpukit):
    zarr.create_array(gpukit.folder / "a.zarr", data=A, chunks=(8, 32, 32))
    for words in (["info", "a.zarr"], ["slice", "a.zarr", "::-1", "then", "info"]):
        facts = gpukit.json(*words, "--host-memory-limit", "256K")["result"]
        assert gpukit.report["pieces"] > 4
        assert [facts[key] for key in ("min", "max", "mean", "std")] == pytest.approx([0, 4095, A.mean(), A.std()])
    assert gpukit.json("sobel", "a.zarr", "--dims", "ZYX", "then", "info", "--brief", "--host-memory-limit", "1M")


def test_the_same_array_gives_the_same_bytes_on_any_threads(gpukit):
    for name in ("a.h5", "a.tif", "a.fz", "a.npz", "a.mrc"):
        contents = set()
        for threads in (1, 5):
            gpukit.run("convert", A, "-o", name, "--threads", threads, *(["--compress", "deflate"] * (name != "a.mrc")))
            contents.add((gpukit.folder / name).read_bytes())
        assert len(contents) == 1, name


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_large_npz_members_are_checked_and_written_on_all_threads(gpukit, save):
    a = random((1500, 1000), "uint32") >> 20
    save(gpukit.folder / "a.npz", a=a)
    gpukit.run("convert", "a.npz", "-o", "b.npz", "--compress", "none" if save is np.savez else "deflate")
    with zipfile.ZipFile(gpukit.folder / "b.npz") as archive:
        assert archive.testzip() is None
    assert_equal(np.load(gpukit.folder / "b.npz")["arr_0"], a)
    content = (gpukit.folder / "a.npz").read_bytes()
    gpukit.refuses(content[:900000] + b"damage" + content[900006:], "damaged")


def test_raw_files_may_leave_an_extent_open(gpukit):
    gpukit.write("a.raw", A.tobytes())
    assert_equal(gpukit.array("convert", "a.raw", "--raw", "uint16"), A.ravel())
    assert_equal(gpukit.array("convert", "a.raw", "--raw", "uint16:-1x130x150"), A)
    gpukit.fails(1, "convert", "a.raw", "--raw", "uint16:-1x7", saying="not a multiple")
