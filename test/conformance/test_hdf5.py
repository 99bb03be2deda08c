"""HDF5 and netCDF files, against h5py and netCDF4."""

import h5py
import hdf5plugin
import netCDF4
import numpy as np
import pytest
from harness import DTYPES, assert_equal, random
from science import VOLUME, axes_of

STORAGE = {
    "contiguous": {},
    "chunks": {"chunks": (4, 7, 16)},
    "deflate": {"chunks": (4, 7, 16), "compression": "gzip", "shuffle": True, "fletcher32": True},
    "lzf": {"chunks": (4, 7, 16), "compression": "lzf"},  # h5py skips it for chunks that do not compress
    "zstd": {"chunks": (4, 7, 16), **hdf5plugin.Zstd()},
    "blosc": {"chunks": (4, 7, 16), **hdf5plugin.Blosc()},
    "library": {"chunks": (4, 7, 16), "scaleoffset": 0, "compression": "gzip"},
}


def store(gpukit, name="a.h5", file_options=None, **options):
    with h5py.File(gpukit.folder / name, "w", **(file_options or {})) as file:
        file.create_dataset("g/a", **options)
    return name


def stored(gpukit, name, path):
    with h5py.File(gpukit.folder / name) as file:
        return file[path][()], dict(file[path].attrs)


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("order", "<>")
def test_every_storage_is_read(gpukit, storage, order):
    a = VOLUME.copy()
    a[4:] = 5
    name = store(gpukit, data=a.astype(order + "u2"), file_options={"userblock_size": 1024}, **STORAGE[storage])
    assert_equal(gpukit.array("convert", name), a)
    assert_equal(
        gpukit.array("pad", f"{name}:g/a", "--width", 5, "--border", "wrap", "--host-memory-limit", "32K"),
        np.pad(a, 5, "wrap"),
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_is_read_and_written(gpukit, dtype):
    a = random((5, 40), dtype)
    assert_equal(gpukit.array("convert", store(gpukit, data=a, chunks=(2, 16))), a)
    for options in ([], ["--compress", "deflate", "--chunks", "2x16"], ["--compress", "zstd"]):
        gpukit.run("convert", a, "-o", "b.h5", *options)
        assert_equal(stored(gpukit, "b.h5", "data")[0], a)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_arrays(gpukit, shape):
    a = random(shape)
    assert_equal(gpukit.array("convert", store(gpukit, data=a)), a)
    gpukit.run("convert", a, "-o", "b.h5", "--compress", "deflate")
    assert_equal(stored(gpukit, "b.h5", "data")[0], a)


def test_unwritten_chunks_hold_the_fill_value(gpukit):
    with h5py.File(gpukit.folder / "a.h5", "w") as file:
        file.create_dataset("a", (6,), "i2", chunks=(2,), fillvalue=7, compression="lzf")[2:4] = 1
    assert gpukit.array("convert", "a.h5").tolist() == [7, 7, 1, 1, 7, 7]


def test_adding_an_array_keeps_the_rest(gpukit):
    store(gpukit, data=VOLUME)
    gpukit.run("slice", "a.h5", "0", "-o", "a.h5:/h/first")
    gpukit.run("svd", VOLUME[0], "-o", "a.h5:/svd")
    gpukit.run("slice", "a.h5:/g/a", "1", "--as", "p", "then", "slice", "2", "-o", "a.h5:/row", "-o", "p=a.h5:h/first")
    names = [member["name"] for member in gpukit.json("info", "a.h5")["result"]["contents"]]
    assert names == ["/g/a", "/h/first", "/row", "/svd/s", "/svd/u", "/svd/vt"]
    for path, expected in (("g/a", VOLUME), ("h/first", VOLUME[1]), ("row", VOLUME[1, 2])):
        assert_equal(stored(gpukit, "a.h5", path)[0], expected)
    before = (gpukit.folder / "a.h5").read_bytes()
    gpukit.fails(2, "convert", "a.h5", saying=r"6 arrays: /g/a \(9 x 20 x 30 uint16\).*a.h5:/g/a")
    gpukit.fails(2, "convert", VOLUME, "-o", "a.h5:/svd", saying="is a group")
    gpukit.fails(2, "convert", "a.h5:/row", "-o", "a.h5", saying="would lose")
    gpukit.fails(2, "batch", "*.npy", "-o", "a.h5:/{stem}", "--", "convert", saying="cannot add to one file")
    gpukit.fails(1, "convert", VOLUME, "-o", gpukit.write("not.h5", "text") + ":/a", saying="not an HDF5 file")
    assert (gpukit.folder / "a.h5").read_bytes() == before
    assert not list(gpukit.folder.glob(".gpukit*"))


def test_jobs_that_add_at_once_lose_nothing(gpukit):
    store(gpukit, data=VOLUME)
    jobs = [gpukit.start("convert", VOLUME[i], "-q", "-o", f"a.h5:/{i}") for i in range(6)]
    succeeded = {str(i) for i, job in enumerate(jobs) if job.wait() == 0}
    with h5py.File(gpukit.folder / "a.h5") as file:
        assert succeeded
        assert set(file) == {"g", *succeeded}


def test_axes_and_attributes_are_kept(gpukit):
    with h5py.File(gpukit.folder / "a.h5", "w") as file:
        file["a"] = VOLUME
        file["a"].attrs.update(element_size_um=[2, 0.5, 0.5], units="K", gain=3, corner=[1, 2], note="größer")
    gpukit.run("slice", "a.h5", "Z=1::2", "-o", "b.h5")
    attributes = stored(gpukit, "b.h5", "data")[1]
    assert [attributes.get(name) for name in ("units", "gain", "note", "corner")] == ["K", 3, "größer", None]
    assert (attributes["element_size_um"].tolist(), attributes["axis_origin"][0]) == ([4, 0.5, 0.5], 2)
    assert axes_of(gpukit, "b.h5") == ("ZYX", [4, 0.5, 0.5], ["um"] * 3)


@pytest.mark.parametrize("version", ["NETCDF4", "NETCDF3_CLASSIC", "NETCDF3_64BIT_OFFSET", "NETCDF3_64BIT_DATA"])
@pytest.mark.parametrize(
    "attributes",
    [
        {"scale_factor": 0.5, "add_offset": 3.0, "missing_value": np.int16([4, 5])},
        {"valid_range": np.int16([-3, 20])},
        {"_Unsigned": "true", "valid_max": np.int16(-4), "scale_factor": 2.0},
    ],
)
def test_netcdf_is_unpacked(gpukit, version, attributes):
    with netCDF4.Dataset(gpukit.folder / "a.nc", "w", format=version) as file:
        for name, extent in (("time", None), ("lat", 3), ("lon", 5)):
            file.createDimension(name, extent)
        file.createVariable("time", "f8", ["time"])[:] = [1, 2, 3]
        variable = file.createVariable("t", "i2", ["time", "lat", "lon"], fill_value=-7)
        variable[:] = np.arange(-10, 35).reshape(3, 3, 5)
        variable.setncatts(attributes)
    with netCDF4.Dataset(gpukit.folder / "a.nc") as file:
        expected = file["t"][:].astype("float32").filled(np.nan)
    assert_equal(gpukit.array("convert", "a.nc"), expected)
    assert gpukit.array("convert", "a.nc:t", "--stored").ravel().tolist() == list(range(-10, 35))
    assert axes_of(gpukit, "a.nc")[0] == "TYX"
    gpukit.run("convert", "a.nc", "-o", "b.h5")
    assert_equal(gpukit.array("convert", "b.h5"), expected)
    gpukit.refuses((gpukit.folder / "a.nc").read_bytes()[:-20], "truncated")


def test_a_valid_range_in_unpacked_units(gpukit):
    with h5py.File(gpukit.folder / "a.h5", "w") as file:
        file["a"] = np.int16([-2000, 0, 2000, 9000])
        file["a"].attrs.update(scale_factor=0.01, add_offset=280.0, valid_range=[185.0, 331.0])
    assert_equal(gpukit.array("convert", "a.h5"), np.float32([260, 280, 300, np.nan]))


def test_links_stay_within_the_folder(gpukit):
    (gpukit.folder / "in").mkdir()
    store(gpukit, "secret.h5", data=VOLUME)
    store(gpukit, "in/near.h5", data=VOLUME)
    with h5py.File(gpukit.folder / "in/a.h5", "w") as file:
        for name, target in (("near", "near.h5"), ("far", "../secret.h5"), ("gone", "gone.h5")):
            file[name] = h5py.ExternalLink(target, "/g")
            layout = h5py.VirtualLayout(VOLUME.shape, VOLUME.dtype)
            layout[:] = h5py.VirtualSource(target, "/g/a", VOLUME.shape)
            file.create_virtual_dataset(f"virtual/{name}", layout)
        file.create_dataset("raw", (4,), "u1", external=[("../secret.h5", 0, 4)])
    for part in ("{}/a", "virtual/{}"):
        assert_equal(gpukit.array("convert", "in/a.h5:" + part.format("near")), VOLUME)
        gpukit.fails(1, "convert", "in/a.h5:" + part.format("far"), saying="secret.h5, which leads outside its folder")
        gpukit.fails(1, "convert", "in/a.h5:" + part.format("gone"), saying="gone.h5, which is missing")
    gpukit.fails(1, "convert", "in/a.h5:raw", saying="separate raw files")
    gpukit.fails(2, "convert", VOLUME, "-o", "in/a.h5:/far/b", saying="not a group of this file")


def test_damage_unknown_filters_and_huge_claims_are_refused(gpukit):
    for options in ({"compression": "gzip"}, {"fletcher32": True}):
        with h5py.File(gpukit.folder / store(gpukit, data=VOLUME, chunks=(3, 20, 30), **options)) as file:
            place = file["g/a"].id.get_chunk_info(1).byte_offset + 50
        content = (gpukit.folder / "a.h5").read_bytes()
        gpukit.refuses(content[:place] + b"damage" + content[place + 6 :], r"chunk that starts at element \(3, 0, 0\)")
    gpukit.refuses(content[:-100], "truncated")
    gpukit.fails(1, "convert", store(gpukit, data=np.float32(VOLUME), **hdf5plugin.Zfp()), saying="filter 32013 .*ZFP")
    gpukit.fails(1, "info", store(gpukit, shape=(2**40, 2**40), dtype="u1", chunks=(8, 8)), saying="--input-limit")


def test_a_classic_file_that_names_an_attribute_twice(gpukit):
    with netCDF4.Dataset(gpukit.folder / "a.nc", "w", format="NETCDF3_CLASSIC") as file:
        file.createDimension("x", 2)
        variable = file.createVariable("t", "f4", ["x"])
        variable[:] = [1, 2]
        variable.setncatts({"one": 1, "two": [2, 3]})
    assert gpukit.read((gpukit.folder / "a.nc").read_bytes().replace(b"two", b"one")).tolist() == [1, 2]
