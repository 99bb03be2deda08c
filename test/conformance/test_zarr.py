"""Zarr stores, against zarr-python."""

import json
import signal

import numcodecs
import numpy as np
import pytest
import zarr
from harness import DTYPES, assert_equal, random, wait_until
from science import VOLUME, axes_of
from zarr import codecs

LAYOUTS = {
    "zstd": {},
    "plain": {"compressors": None, "serializer": codecs.BytesCodec(endian="big")},
    "checked": {"compressors": [codecs.GzipCodec(), codecs.Crc32cCodec()]},
    "turned": {"filters": [codecs.TransposeCodec(order=(2, 0, 1))], "compressors": [codecs.BloscCodec()]},
    "shards": {"shards": (8, 14, 16)},
    "dotted": {"chunk_key_encoding": {"name": "default", "separator": "."}},
    "v2": {"zarr_format": 2, "compressors": numcodecs.Blosc(), "order": "F"},
    "v2-filters": {
        "zarr_format": 2,
        "filters": [numcodecs.Delta("<u2"), numcodecs.Shuffle(2)],
        "compressors": numcodecs.Zlib(),
        "chunk_key_encoding": {"name": "v2", "separator": "/"},
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_is_read(gpukit, layout):
    a = VOLUME.copy()
    a[4:] = 7  # such chunks are not stored
    options = {"shape": a.shape, "dtype": a.dtype, "chunks": (4, 7, 16), "fill_value": 7, **LAYOUTS[layout]}
    zarr.create_array(gpukit.folder / "a.zarr", **options)[:] = a
    assert_equal(gpukit.array("convert", "a.zarr/"), a)
    assert_equal(gpukit.array("slice", "a.zarr", "2:,::-1", "--host-memory-limit", "16K"), a[2:, ::-1])


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_is_read_and_written(gpukit, dtype):
    a = random((5, 40), dtype)
    fill = {"f": np.nan, "c": complex(np.inf, -1), "b": True}.get(a.dtype.kind) or np.iinfo(dtype).max
    for version in (2, 3):
        options = {"chunks": (5, 8), "fill_value": fill, "zarr_format": version, "overwrite": True}
        written = zarr.create_array(gpukit.folder / "a.zarr", shape=(10, 40), dtype=dtype, **options)
        written[:5] = a
        assert_equal(gpukit.array("convert", "a.zarr"), written[:])
    for compression in ("none", "deflate", "zstd"):
        gpukit.run("convert", a, "-o", "b.zarr", "--compress", compression, "--chunks", "2x16")
        assert_equal(zarr.open_array(gpukit.folder / "b.zarr")[:], a)


@pytest.mark.parametrize("shape", [(), (0, 3)])
def test_scalars_and_empty_arrays(gpukit, shape):
    a = random(shape)
    gpukit.run("convert", a, "-o", "a.zarr")
    assert_equal(np.asarray(zarr.open_array(gpukit.folder / "a.zarr")[...]), a)
    assert_equal(gpukit.array("convert", "a.zarr"), a)


def test_an_image_with_spacings_is_written_for_ome(gpukit):
    gpukit.run("slice", VOLUME, "1::2,4:", "--dims", "ZYX", "--spacing", "2,0.5,0.25um", "-o", "a.zarr")
    group = zarr.open_group(gpukit.folder / "a.zarr")
    image = group.attrs["ome"]["multiscales"][0]
    assert image["axes"] == [{"name": name, "type": "space", "unit": "micrometer"} for name in "zyx"]
    assert image["datasets"][0]["coordinateTransformations"] == [
        {"type": "scale", "scale": [4, 0.5, 0.25]},
        {"type": "translation", "translation": [2, 2, 0]},
    ]
    assert group["0"].metadata.dimension_names == tuple("zyx")
    assert_equal(group["0"][:], VOLUME[1::2, 4:])
    for word in ("a.zarr", "a.zarr:0", "a.zarr/0"):
        assert axes_of(gpukit, word) == ("ZYX", [4, 0.5, 0.25], ["um"] * 3)
    gpukit.run("transpose", "a.zarr", "--axes", "1,0,2", "-o", "b.zarr")
    assert axes_of(gpukit, "b.zarr") == ("YZX", [0.5, 4, 0.25], ["um"] * 3)


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_adding_an_array_keeps_the_rest(gpukit, version):
    group = zarr.create_group(gpukit.folder / "a.zarr", zarr_format=version, attributes={"owner": "lab"})
    group.create_array("g/a", data=VOLUME)
    zarr.consolidate_metadata(gpukit.folder / "a.zarr")
    gpukit.run("slice", "a.zarr", "0", "-o", "a.zarr:h/first")
    gpukit.run("slice", "a.zarr:g/a", "1", "-o", "a.zarr:h/first")
    group = zarr.open_group(gpukit.folder / "a.zarr")
    assert_equal(group["g/a"][:], VOLUME)
    assert_equal(group["h/first"][:], VOLUME[1])
    assert group.attrs["owner"] == "lab"
    assert [member["name"] for member in gpukit.json("info", "a.zarr")["result"]["contents"]] == ["g/a", "h/first"]
    before = gpukit.files()
    gpukit.fails(2, "convert", "a.zarr", saying=r"2 arrays: g/a \(9 x 20 x 30 uint16\)")
    gpukit.fails(2, "convert", "a.zarr:g/a", "-o", "a.zarr:h", saying="is a group")
    gpukit.fails(2, "convert", "a.zarr:g/a", "-o", "a.zarr", saying="would lose")
    gpukit.fails(2, "convert", "a.zarr/g/a", "-o", "a.zarr", saying="lies within")
    gpukit.fails(1, "convert", "a.zarr:g/a", "-o", "a.zarr:../b", saying="outside the store")
    assert gpukit.files() == before


def test_only_a_store_is_replaced(gpukit):
    (gpukit.folder / "a.zarr").mkdir()
    gpukit.write("a.zarr/thesis.tex", "years of work")
    for word in ("a.zarr", "a.zarr:x", gpukit.write("b.zarr", "a file")):
        gpukit.fails(1, "gen", "uniform", "--shape", 3, "-o", word, saying="not a Zarr store")
    assert gpukit.files() == {"a.zarr/thesis.tex", "b.zarr"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_an_unfinished_store_never_appears(gpukit, stop):
    gpukit.run("convert", VOLUME, "-o", "a.zarr")
    job = gpukit.alone().start("eval", "sin(i0 * i1)", "--shape", "100000x100000", "--backend", "cpu", "-o", "a.zarr")
    wait_until(lambda: list(gpukit.folder.glob(".gpukit*/c")))
    job.send_signal(stop)
    assert job.wait() != 0
    assert_equal(zarr.open_array(gpukit.folder / "a.zarr")[:], VOLUME)
    assert stop == signal.SIGKILL or not list(gpukit.folder.glob(".gpukit*"))


def test_a_batch_takes_stores_as_files(gpukit):
    for i in range(3):
        zarr.create_array(gpukit.folder / f"in/{i}.zarr", data=VOLUME[i])
    words = ["batch", "in", "--skip-existing", "-o", "all.zarr:{stem}", "--", "transpose"]
    gpukit.run(*words)
    assert "3 skipped" in gpukit.run(*words).stderr
    for i in range(3):
        assert_equal(zarr.open_group(gpukit.folder / "all.zarr")[str(i)][:], VOLUME[i].T)


def test_xarray_marks_missing_values(gpukit):
    values = np.float32([1, -9, 3])
    for version, options in (
        (2, {"fill_value": -9, "attributes": {"_ARRAY_DIMENSIONS": ["n"], "note": float("nan")}}),
        (3, {"attributes": {"_FillValue": "AAAAAAAAIsA="}}),
    ):
        zarr.create_array(gpukit.folder / f"{version}.zarr", data=values, zarr_format=version, **options)
        assert_equal(gpukit.array("convert", f"{version}.zarr"), np.float32([1, np.nan, 3]))


def test_damage_unknown_codecs_and_huge_claims_are_refused(gpukit):
    def refused(saying, path="a.zarr/zarr.json", **changes):
        original = (gpukit.folder / path).read_text()
        gpukit.write(path, json.dumps(json.loads(original) | changes))
        gpukit.fails(1, "convert", path.split("/")[0], "-o", "x.npy", saying=saying)
        gpukit.write(path, original)

    gpukit.run("convert", VOLUME, "-o", "a.zarr", "--chunks", "3x20x30")
    refused("codec 'zfp'", codecs=[{"name": "bytes"}, {"name": "zfp"}])
    refused("--input-limit", shape=[2**40] * 3)
    refused("metadata", shape="wide")
    refused("chunks do not fit", shape=[5])
    for size in (2.5, 1e49):
        refused("a.zarr", shape=[size, 20, 30])
        refused("chunks do not fit", chunk_grid={"name": "regular", "configuration": {"chunk_shape": [size, 20, 30]}})
    gpukit.run("convert", VOLUME, "--spacing", "1,1,1um", "-o", "b.zarr")
    escape = {"multiscales": [{"datasets": [{"path": "../a.zarr"}]}]}
    refused("leads outside", "b.zarr/zarr.json", attributes={"ome": escape})
    chunk = (gpukit.folder / "a.zarr/c/1/0/0").read_bytes()
    for damaged in (chunk[:-9], chunk[:99] + b"damage" + chunk[105:], b""):
        gpukit.write("a.zarr/c/1/0/0", damaged)
        refused(r"chunk that starts at element \(3, 0, 0\)")
    zarr.create_array(gpukit.folder / "s.zarr", data=VOLUME, chunks=(3, 20, 30), shards=VOLUME.shape)
    gpukit.write("s.zarr/c/0/0/0", (gpukit.folder / "s.zarr/c/0/0/0").read_bytes()[:-1] + b"!")
    refused("damaged", "s.zarr/zarr.json")
