"""Sample rates, dates and the habits of recorders and of other programs' array files."""

import struct
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile
from harness import assert_equal, random, saved


def sound(gpukit, name, samples, rate=8000, subtype="FLOAT"):
    soundfile.write(gpukit.folder / name, samples, rate, subtype)
    return name


def test_rates_are_never_mixed_or_relabelled(gpukit):
    a, b = sound(gpukit, "a.wav", random(90) / 9), sound(gpukit, "b.wav", random(90) / 9, 11025)
    for words in (["eval", "a + b", "a=a.wav", "b=b.wav"], ["stack", a, b], ["convolve", a, "--kernel", b]):
        gpukit.fails(2, *words, saying="8000 Hz.*11025 Hz")
    gpukit.fails(2, "convert", a, "--rate", 4000, "-o", "c.wav", saying="Resample")
    gpukit.fails(2, "spectrogram", a, "--length", 16, "--rate", 4000, "-o", "c.png", saying="Resample")
    gpukit.run("convert", a, "--rate", 8000, "-o", "c.wav")
    stereo = sound(gpukit, "s.wav", random((90, 2)) / 9)
    gpukit.fails(2, "convolve", stereo, "--kernel", stereo, saying="mix the channels")


@pytest.mark.parametrize("subtype", ["PCM_32", "DOUBLE"])
def test_wide_samples_keep_their_bits(gpukit, subtype):
    a = random(300, "int32") / 2**31
    assert_equal(
        gpukit.array("convert", sound(gpukit, "a.wav", a, subtype=subtype)), soundfile.read(gpukit.folder / "a.wav")[0]
    )
    gpukit.run("convert", "a.wav", "-o", "b.wav")
    assert soundfile.info(gpukit.folder / "b.wav").subtype == subtype
    assert_equal(soundfile.read(gpukit.folder / "b.wav")[0], soundfile.read(gpukit.folder / "a.wav")[0])


def pcm(body, counted, bits=16, block=2):
    form = struct.pack("<4sIHHIIHH", b"fmt ", 16, 1, 1, 8000, 8000 * block, block, bits)
    return struct.pack("<4sI4s", b"RIFF", 36 + counted, b"WAVE") + form + struct.pack("<4sI", b"data", counted) + body


@pytest.mark.parametrize("counted", [0, 600, 19000])
def test_a_recording_longer_than_its_header(gpukit, counted):
    a = random(10000, "int16")
    assert_equal(gpukit.read(pcm(a.tobytes(), counted)), a / np.float32(32768))
    assert "cut off" in gpukit.notes
    for tail in (b"TAG" + bytes(125), b"note\4\0\0\0abcd", bytes(512)):
        assert gpukit.read(pcm(a.tobytes() + tail, a.nbytes)).shape == a.shape


@pytest.mark.parametrize("place", [lambda a: a, lambda a: a & 0xFFFFFF, lambda a: a << 8])
def test_24_bits_in_a_word_of_32(gpukit, place):
    a = random(5000, "int32") >> 8
    assert_equal(gpukit.read(pcm(place(a).tobytes(), a.nbytes, 24, 4)), (a / 2**23).astype("float32"))


def test_the_filler_of_a_last_block_is_left_out(gpukit):
    content = bytearray(saved(soundfile.write, np.sin(np.arange(3000) / 9) / 2, 8000, "IMA_ADPCM", format="WAV"))
    struct.pack_into("<I", content, content.index(b"fact") + 8, 3000)
    assert gpukit.read(bytes(content)).shape == (3000,)


def test_missing_dates_are_nan(gpukit):
    a = np.array([4, "NaT", -2], "timedelta64[ms]")
    assert_equal(gpukit.array("convert", a), np.array([4, np.nan, -2]))
    assert_equal(gpukit.array("convert", a, "--stored"), a.view("int64"))
    table = np.array(list(zip(a, [1, 2, 3], strict=True)), [("t", a.dtype), ("n", "i4")])
    assert gpukit.array("eval", "nanmean(x.t)", table) == 1
    assert gpukit.array("convert", table).tobytes() == table.tobytes()


def test_dates_in_two_units_are_not_combined(gpukit):
    days = np.array(["2026-01-05"], "datetime64[D]")
    gpukit.fails(2, "stack", days, days.astype("datetime64[s]"), "-q", saying="unit")
    assert "one unit" in gpukit.run("eval", "x.a - x.b", np.zeros(2, [("a", "M8[D]"), ("b", "M8[s]")]), code=2).stderr


@pytest.mark.filterwarnings("ignore:Duplicate name")
@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2])
def test_the_last_array_of_a_name_counts(gpukit, method):
    with zipfile.ZipFile(gpukit.folder / "a.npz", "w", method) as archive:
        for level in (1, 2):
            archive.writestr("x.npy", saved(np.save, np.full(900000, level, "uint8")))
    assert_equal(gpukit.array("convert", "a.npz"), np.load(gpukit.folder / "a.npz")["x"])


def test_one_of_very_many_matlab_variables(gpukit):
    with h5py.File(gpukit.folder / "a.mat", "w", userblock_size=512) as file:
        for i in range(3000):
            file.create_dataset(f"v{i}", data=[[i / 2]]).attrs["MATLAB_class"] = np.bytes_("double")
    with open(gpukit.folder / "a.mat", "r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")
    assert gpukit.array("convert", "a.mat:v2999").item() == 1499.5


def test_matrix_market_as_other_programs_write_it(gpukit):
    head = "%%MatrixMarket matrix coordinate {}\n2 2 {}\n"
    full = head.format("real symmetric", 3) + "1 1 4\n1 2 5\n2 1 {}\n"
    assert gpukit.read(full.format(5)).tolist() == [[4, 5], [5, 0]]
    gpukit.refuses(full.format(6), "both triangles")
    assert gpukit.read(head.format("integer general", 1) + "1 1 9.000000000000000001e18\n")[0, 0] == 9 * 10**18 + 1
    for dtype in ("int64", "uint64"):
        a = np.array([[np.iinfo(dtype).min, np.iinfo(dtype).max]], dtype)
        gpukit.run("convert", a, "-o", "a.mtx")
        assert_equal(gpukit.array("convert", "a.mtx"), a)
        assert scipy.io.mmread(gpukit.folder / "a.mtx").tolist() == a.tolist()
    lines = "".join(f"{i / 7e9:.6e}\n" for i in range(1, 13))
    gpukit.refuses("%%MatrixMarket matrix array real general\n12 1\n" + lines[:-2], "cut short")


def test_a_file_with_an_equals_sign_in_its_name(gpukit):
    gpukit.fails(2, "eval", "x", gpukit.write("k=2.csv", "1.5\n"), saying=r"\./k=2\.csv")
    assert gpukit.array("eval", "x", "./k=2.csv") == 1.5
