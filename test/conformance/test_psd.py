import numpy as np
import pytest
from harness import FLOATING, random, routes, wide
from scipy import signal
from scipy.io import wavfile
from tiling import in_tiles, places

every = routes("psd")


def assert_welch(table, x, rate, length=1024, hop=None, window="hann", share=3e-6):
    real = x.dtype.kind != "c"
    overlap = length // 2 if hop is None else length - hop
    frequency, power = signal.welch(wide(x), rate, window, length, overlap, return_onesided=real, axis=0)
    order = np.argsort(frequency)
    names = ["power"] if x.ndim == 1 else [f"power_c{i}" for i in range(x.shape[1])]
    assert table.dtype.names == ("frequency", *names)
    np.testing.assert_allclose(table["frequency"], frequency[order], rtol=1e-14)
    for name, expected in zip(names, power.reshape(len(order), -1)[order].T, strict=True):
        np.testing.assert_allclose(table[name], expected, rtol=0, atol=share * expected.max())


@every
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("length", [256, 512, 1024, 2048, 4096])
@pytest.mark.parametrize("frames, channels", [(1, ()), (2, (3,)), (77, ())])
def test_powers_of_two(gpukit, route, dtype, length, frames, channels):
    x = random(((frames + 1) * length // 2 + 5, *channels), dtype) + 2
    assert_welch(gpukit.compute(route, "psd", x, "--rate", 500, "--length", length), x, 500, length)


@routes("psd", without=["fused"])
@pytest.mark.parametrize("dtype", [*FLOATING, "int16"])
@pytest.mark.parametrize(
    "length, hop, window", [(2, 1, "hamming"), (101, None, "hann"), (1000, 7, "blackman"), (20000, 999, "bartlett")]
)
def test_any_length(gpukit, route, dtype, length, hop, window):
    x = random((23000, 2), dtype)
    table = gpukit.compute(
        route, "psd", x, "--rate", 0.5, "--length", length, "--window", window, *(["--hop", hop] if hop else [])
    )
    assert_welch(table, x, 0.5, length, hop, window, 1e-12 if dtype in ("float64", "complex128") else 3e-6)


@every
def test_offsets_extreme_sizes_and_silence(gpukit, route):
    x = (random((9000, 5)) * [1, 1e-25, 1e30, 0, 1] + [30000, 0, 0, 0, 0]).astype("float32")
    x[5000, 4] = np.nan
    assert_welch(gpukit.compute(route, "psd", x, "--rate", 1), x, 1)


@every
def test_a_tone_over_many_frames(gpukit, route):
    x = np.exp(-2j * np.pi * np.arange(1 << 21) / 8).astype("complex64")
    assert_welch(
        gpukit.compute(route, "psd", x, "--rate", "2.4M", "--length", 256, "--hop", 8), x[:4096], 2.4e6, 256, 8
    )


@places
def test_a_chain_in_tiles(gpukit, rig, where):
    x = random(400_000, "complex64")
    chain = "--lowpass 200k --rate 2.4M then resample --to 480k then psd --length 256"
    table = in_tiles(gpukit, rig, where, "filter", x, *chain.split(), kibibytes=1500)
    filtered = signal.sosfiltfilt(signal.butter(4, 2e5, fs=2.4e6, output="sos"), wide(x))
    assert_welch(table, signal.resample_poly(filtered, 1, 5), 480e3, 256)


def test_a_table_from_a_sound(gpukit):
    x = random((5000, 2), "int16")
    wavfile.write(gpukit.folder / "a.wav", 8000, x)
    gpukit.run("psd", "a.wav", "-o", "a.csv")
    assert_welch(np.genfromtxt(gpukit.folder / "a.csv", delimiter=",", names=True), x / 32768, 8000)


def test_refusals(gpukit):
    gpukit.fails(2, "psd", random(2000), saying="no sample rate")
    gpukit.fails(2, "psd", random(1023), "--rate", 1, saying="shorter than a frame of 1024.*--length")
    gpukit.fails(2, "psd", random(0), "--rate", 1, saying="an empty vector.*cannot be empty")
