"""SigMF and bare radio samples, beside the SigMF project's own library."""

import gzip
import io
import json
import tarfile

import numpy as np
import pytest
from harness import assert_close, assert_equal, random, wide
from scipy import signal

BARE = {"cf32": "float32", "cs16": "int16", "cs8": "int8", "cu8": "uint8"}


def scaled(stored, is_complex=True):
    half = 1 if stored.dtype.kind == "f" else 2.0 ** (8 * stored.itemsize - 1)
    values = (stored / half - (stored.dtype.kind == "u")).astype("float32")
    return values.view("complex64") if is_complex else values


def description(datatype, captures=(), annotations=(), **fields):
    fields = {f"core:{name}": value for name, value in {"datatype": datatype, "version": "1.0.0", **fields}.items()}
    return json.dumps({"global": fields, "captures": list(captures), "annotations": list(annotations)})


def write_pair(gpukit, samples, *arguments, **fields):
    gpukit.write("a.sigmf-data", samples)
    return gpukit.write("a.sigmf-meta", description(*arguments, **fields))


def archive(members, form):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w", format=form) as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return stream.getvalue()


@pytest.mark.parametrize("extension", BARE)
def test_bare_samples_both_ways(gpukit, extension):
    stored = random(600_002, BARE[extension])
    stored.view("uint8")[:2] = 0x1F, 0x8B  # gzip's signature, by chance
    content = stored.tobytes()
    assert_equal(gpukit.read(content, name=f"a.{extension}"), scaled(stored))
    assert_equal(gpukit.read(content, "--raw", extension, name="a.iq"), scaled(stored))
    assert_equal(
        gpukit.read(gzip.compress(content[:800]), name=f"A.{extension.upper()}.gz"),
        scaled(np.frombuffer(content[:800], stored.dtype)),
    )
    gpukit.run("convert", f"a.{extension}", "-o", f"b.{extension}", "--host-memory-limit", "1M")
    assert (gpukit.folder / f"b.{extension}").read_bytes() == content


def test_a_recording_that_was_cut_off_within_a_sample(gpukit):
    stored = random(101, "int16")
    assert_equal(gpukit.read(stored.tobytes(), name="a.cs16"), scaled(stored[:100]))
    assert "last 2 byte" in gpukit.notes
    assert_equal(gpukit.read(stored.tobytes(), "--stored", name="a.cs16"), stored[:100].reshape(50, 2))


@pytest.mark.parametrize("kind", "cr")
@pytest.mark.parametrize(
    "part", ["f32_le", "f32_be", "f64_le", "i32_be", "u32_le", "i16_le", "i16_be", "u16_le", "i8", "u8"]
)
def test_every_type(gpukit, kind, part):
    dtype = np.dtype(f"{'>' if 'be' in part else '<'}{part[0]}{int(part[1:].split('_')[0]) // 8}")
    stored = random((50, 6), dtype.newbyteorder("=")).astype(dtype)
    write_pair(gpukit, stored.tobytes(), kind + part, num_channels=3 if kind == "c" else 6, sample_rate=1e6 / 3)
    for name in ("a.sigmf-meta", "a.sigmf-data"):
        assert_equal(gpukit.array("convert", name), scaled(stored, kind == "c"))
    assert gpukit.json("info", "a.sigmf-meta")["result"]["sample_rate"] == 1e6 / 3


def test_headers_between_captures_and_samples_in_another_file(gpukit):
    stored = random(200, "int16")
    gpukit.write("b.dat", b"head" + stored[:60].tobytes() + b"again!" + stored[60:].tobytes() + b"end")
    captures = [{"core:sample_start": 0, "core:header_bytes": 4}, {"core:sample_start": 30, "core:header_bytes": 6}]
    text = description("ci16_le", captures, dataset="b.dat", trailing_bytes=3)
    assert_equal(gpukit.read("\ufeff" + text.replace(", ", ",\r\n"), name="a.sigmf-meta"), scaled(stored))


@pytest.mark.parametrize("form", [tarfile.USTAR_FORMAT, tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_archives(gpukit, form):
    stored, stem = random(100, "int8"), "a/é" if form == tarfile.USTAR_FORMAT else "a/é" + "long" * 40
    members = {f"{stem}.sigmf-data": stored.tobytes(), f"{stem}.sigmf-meta": description("ci8").encode()}
    assert_equal(gpukit.read(archive(members, form)), scaled(stored))
    gpukit.write(
        "two.sigmf", archive(members | {"b.sigmf-meta": description("ri8").encode(), "b.sigmf-data": b"@"}, form)
    )
    gpukit.fails(2, "convert", "two.sigmf", saying="holds 2 arrays")
    assert gpukit.array("convert", "two.sigmf:b").tolist() == [0.5]
    gpukit.refuses(archive(members, form)[:2100], "truncated|lacks|without")


@pytest.mark.parametrize("name", ["b.sigmf-meta", "b.sigmf-data", "b.sigmf"])
@pytest.mark.parametrize("datatype, dtype", [("ci16_le", "int16"), ("cu8", "uint8"), ("cf32_le", "float32")])
def test_a_filtered_recording_keeps_its_type_and_its_description(gpukit, name, datatype, dtype):
    sigmf = pytest.importorskip("sigmf")
    stored, marks = random(4000, dtype), [{"core:sample_start": 5, "core:label": "<a burst>"}]
    captures = [{"core:sample_start": 0, "core:frequency": 433.92e6}]
    write_pair(gpukit, stored.tobytes(), datatype, captures, marks, sample_rate=2.4e6, hw="a dongle", sha512="0" * 128)
    gpukit.run("filter", "a.sigmf-meta", "--lowpass", "100k", "--causal", "-o", name)
    back = sigmf.fromfile(str(gpukit.folder / name))
    back.validate()
    expected = signal.sosfilt(signal.butter(4, 1e5, fs=2.4e6, output="sos"), wide(scaled(stored)))
    step = 1e-6 if dtype == "float32" else 2.0 ** (1 - 8 * stored.itemsize)
    assert np.abs(back.read_samples() - expected).max() < 0.72 * step
    assert [back.get_global_field(f"core:{key}") for key in ("datatype", "sample_rate", "hw")] == [
        datatype,
        2.4e6,
        "a dongle",
    ]
    assert (back.get_captures(), back.get_annotations()) == (captures, marks)

    gpukit.json("resample", "a.sigmf-meta", "--to", "1.2M", "-o", name)
    back = sigmf.fromfile(str(gpukit.folder / name))
    assert (back.get_global_field("core:sample_rate"), back.get_captures(), back.get_annotations()) == (
        1.2e6,
        captures,
        [],
    )
    assert "annotations" in gpukit.notes
    gpukit.fails(2, "filter", "a.sigmf-meta", "--lowpass", 1000, "-o", "a.sigmf-data", saying="would lose")


def test_an_array_is_written_as_it_is(gpukit):
    x = random((100, 2), "complex128")
    gpukit.run("convert", x, "--rate", 12.5, "-o", "a.sigmf-meta")
    assert (gpukit.folder / "a.sigmf-data").read_bytes() == x.tobytes()
    assert_equal(gpukit.array("convert", "a.sigmf-meta", "--stored"), x)
    assert_close(gpukit.array("convert", "a.sigmf-meta"), x, "complex64")
    gpukit.json("convert", x[:, 0], "-o", "a.cs8")
    assert "samples outside -1 to 1" in gpukit.notes
    gpukit.fails(2, "convert", x.real[:, 0], "-o", "a.cu8", saying="complex samples")


def test_a_batch_takes_a_pair_once(gpukit):
    (gpukit.folder / "in").mkdir()
    gpukit.run("convert", random(100, "complex64"), "--rate", 10, "-o", "in/a.sigmf-meta")
    gpukit.run("batch", "in", "-o", "out/{stem}.sigmf-meta", "--", "resample", "--to", 5)
    assert gpukit.json("info", "out/a.sigmf-data")["result"]["shape"] == [50]


@pytest.mark.parametrize(
    "text, saying",
    [
        ("{", "not a SigMF description"),
        ("[" * 9999, "too deeply"),
        (description("ci12_le"), "datatype 'ci12_le'"),
        (description("ci8", num_channels=0), "num_channels"),
        (description("ci8", num_channels="two"), "not a count"),
        (description("ci8", sample_rate=-1), "sample_rate"),
        (description("ci8", dataset="../a.sigmf-data"), "outside its folder"),
        (description("ci8", metadata_only=True), "without its samples"),
        (description("ci8", [{"core:sample_start": 10**15, "core:header_bytes": 1}]), "past its samples' end"),
    ],
    ids=range(9),
)
def test_damaged_descriptions(gpukit, text, saying):
    gpukit.write("a.sigmf-data", bytes(8))
    gpukit.refuses(text, saying, "a.sigmf-meta")


def test_half_a_pair(gpukit):
    gpukit.fails(1, "info", gpukit.write("a.sigmf-data", bytes(8)), saying="a.sigmf-meta")


@pytest.mark.parametrize(("second", "kept"), [(1e8, 1e8), (2e8, None)])
def test_joined_recordings_state_only_a_frequency_that_they_share(gpukit, second, kept):
    for name, frequency in (("a", 1e8), ("b", second)):
        gpukit.write(f"{name}.sigmf-data", random(8, "complex64").tobytes())
        captures = [{"core:sample_start": 0, "core:frequency": frequency}]
        gpukit.write(f"{name}.sigmf-meta", description("cf32_le", captures))
    gpukit.run("concat", "a.sigmf-meta", "b.sigmf-meta", "-o", "c.sigmf-meta")
    assert json.loads((gpukit.folder / "c.sigmf-meta").read_text())["captures"][0].get("core:frequency") == kept
