import numpy as np
import pytest
from harness import assert_close, assert_equal, corpus_files, random, saved
from scipy.io import wavfile
from tiling import places

pytestmark = pytest.mark.filterwarnings("ignore::scipy.io.wavfile.WavFileWarning")


def scaled(samples):
    dtype = "float64" if samples.dtype in ("int32", "float64") else "float32"
    if samples.dtype.kind == "f":
        return samples.astype(dtype)
    return (samples / 2.0 ** (8 * samples.itemsize - 1) - (samples.dtype.kind == "u")).astype(dtype)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32", "float64"])
@pytest.mark.parametrize("shape", [(101,), (70000, 3)])
def test_wav_both_ways(gpukit, dtype, shape):
    a = random(shape, dtype)
    a[0] = np.iinfo(dtype).max if a.dtype.kind != "f" else 1
    assert_equal(gpukit.read(saved(wavfile.write, 22050, a)), scaled(a))
    gpukit.run("convert", a, "-o", "a.wav", "--rate", 8000)
    rate, back = wavfile.read(gpukit.folder / "a.wav")
    assert rate == 8000
    assert_equal(back, a)


@pytest.mark.parametrize(
    "kind, encoding, endian",
    [
        ("WAV", "PCM_24", "BIG"),
        ("WAVEX", "PCM_24", "FILE"),
        ("RF64", "PCM_16", "FILE"),
        ("WAV", "ULAW", "FILE"),
        ("WAV", "ALAW", "FILE"),
        ("WAV", "IMA_ADPCM", "FILE"),
        ("FLAC", "PCM_16", "FILE"),
        ("FLAC", "PCM_24", "FILE"),
    ],
)
def test_other_encodings(gpukit, kind, encoding, endian):
    soundfile = pytest.importorskip("soundfile")
    a = (np.sin(np.arange(5000)[:, None] / [20, 33]) * 2**14).round() / 2**15
    content = saved(soundfile.write, a, 48000, encoding, endian, kind)
    got = gpukit.read(content)
    assert np.abs(got[100:5000] - a[100:]).max() <= (0 if encoding.startswith("PCM") else 0.02)
    if kind == "FLAC":
        assert_equal(gpukit.read(b"ID3\3\0\0\0\0\1\2" + bytes(130) + content), got)
    (gpukit.folder / "out.npy").unlink()
    gpukit.refuses(content[: len(content) * 2 // 3], "truncated")


def test_a_wav_file_from_a_pipe_has_no_true_length(gpukit):
    a = random(50, "int16")
    content = saved(wavfile.write, 8000, a)
    assert_equal(gpukit.read(content[:4] + b"\xff" * 4 + content[8:40] + b"\xff" * 4 + content[44:]), scaled(a))


def test_rate_and_depth_are_kept(gpukit):
    a = random((300, 2), "int16")
    wavfile.write(gpukit.folder / "a.wav", 44100, a)
    gpukit.run("convert", "a.wav", "-o", "b.wav")
    assert (gpukit.folder / "b.wav").read_bytes() == (gpukit.folder / "a.wav").read_bytes()
    assert_close(gpukit.array("fft", "a.wav"), np.fft.fft(a / 32768, axis=0))
    gpukit.run("fft", "a.wav", "--real", "then", "fft", "--real", "--inverse", "-o", "c.wav", "--bits", 16)
    assert (gpukit.folder / "c.wav").read_bytes() == (gpukit.folder / "a.wav").read_bytes()
    facts = gpukit.json("info", "a.wav")["result"]
    assert (facts["format"], facts["sample_rate"], facts["seconds"]) == ("WAV", 44100, 300 / 44100)
    gpukit.fails(2, "convert", "a.wav", "--dtype", "int16", "-o", "d.wav", saying="--bits")


def test_integer_samples_clip_with_a_note(gpukit):
    gpukit.json("convert", np.array([-2, -1, 0.5, 1, 3]), "-o", "a.wav", "--rate", 1, "--bits", 24)
    assert (wavfile.read(gpukit.folder / "a.wav")[1] >> 8).tolist() == [-(2**23), -(2**23), 2**22, 2**23 - 1, 2**23 - 1]
    assert "2 sample" in gpukit.notes


@corpus_files("formats/*.wav")
def test_real_files(gpukit, path):
    expected = scaled(wavfile.read(path)[1])  # SciPy widens 24 bits to 32
    assert_equal(gpukit.array("convert", path), expected.astype("float32") if "24bit" in path.name else expected)


@pytest.mark.parametrize("bits, subtype", [(8, "PCM_S8"), (16, "PCM_16"), (24, "PCM_24")])
@pytest.mark.parametrize("shape", [(1,), (300_001, 3)])
def test_flac_is_written_at_the_inputs_depth(gpukit, bits, subtype, shape):
    soundfile = pytest.importorskip("soundfile")
    a = (random(shape, "int32") >> 32 - bits) / 2 ** (bits - 1)
    gpukit.run("convert", a, "--rate", 96000, "--bits", bits, "-o", "a.wav")
    gpukit.json("convert", "a.wav", "-o", "a.flac")
    assert (soundfile.info(gpukit.folder / "a.flac").subtype, gpukit.notes) == (subtype, "")
    back, rate = soundfile.read(gpukit.folder / "a.flac")
    assert rate == 96000
    assert_equal(back, a)
    assert (
        gpukit.run("convert", "a.wav", "--format", "flac", "-o", "-").stdout == (gpukit.folder / "a.flac").read_bytes()
    )


def test_what_flac_cannot_hold(gpukit):
    gpukit.json("convert", random(10) / 9, "--rate", 8000, "-o", "a.flac")
    assert "rounded to 24 bits" in gpukit.notes
    gpukit.fails(2, "convert", random((10, 9)), "--rate", 8000, "-o", "a.flac", saying="8 channels")
    gpukit.fails(2, "convert", random(10), "--rate", 8000, "--bits", 32, "-o", "a.flac", saying="24 bits at most")
    gpukit.fails(2, "convert", random(10), "--rate", "1M", "-o", "a.flac", saying="up to 655350")


@pytest.mark.parametrize(
    "kind, encoding",
    [("WAV", "PCM_24"), ("WAV", "IMA_ADPCM"), ("WAV", "MS_ADPCM"), ("WAV", "GSM610"), ("FLAC", "PCM_16")],
)
def test_a_long_file_is_read_in_parts(gpukit, kind, encoding):
    soundfile = pytest.importorskip("soundfile")
    name = gpukit.write("a", saved(soundfile.write, random(900_000) / 9, 8000, encoding, format=kind))
    expected = soundfile.read(gpukit.folder / name, dtype="float32")[0][:900_000]
    assert_equal(gpukit.array("convert", name)[:900_000], expected)
    assert_equal(gpukit.array("slice", name, "700001:700099"), expected[700001:700099])


@places
@pytest.mark.parametrize("extension", ["wav", "flac"])
def test_a_chain_from_sound_to_sound_in_bounded_memory(gpukit, rig, where, extension):
    tool = rig if where == "fake" else gpukit
    tool.run("convert", random((1_500_000, 3)) / 9, "--rate", 44100, "--bits", 16, "-o", f"a.{extension}")
    chain = f"filter a.{extension} --highpass 900 then resample --to 48k --backend {'cpu' if where == 'cpu' else 'gpu'}"
    tool.run(*chain.split(), "-o", f"whole.{extension}")
    tool.json(*chain.split(), "-o", f"tiled.{extension}", "--host-memory-limit", "12M", "--memory-limit", "6M")
    assert tool.report["pieces"] > 4
    assert np.abs(tool.array("eval", "a - b", f"a=whole.{extension}", f"b=tiled.{extension}")).max() <= 2**-15
