import numpy as np
import pytest
from harness import FLOATING, assert_close, assert_equal, random, routes, wide
from scipy import signal
from scipy.io import wavfile
from tiling import assert_tiles_agree, places

every = routes("resample")


@every
@pytest.mark.parametrize(
    "up, down", [(160, 147), (147, 160), (2, 1), (1, 2), (1, 50), (37, 1), (147, 8000), (4001, 4000)]
)
@pytest.mark.parametrize("shape", [(1,), (29,), (40009,), (9000, 2), (3000, 3), (700, 9)])
def test_equals_scipy(gpukit, route, up, down, shape):
    x = random(shape)
    got = gpukit.compute(route, "resample", x, "--rate", 30 * down, "--to", 30 * up)
    assert_close(got, signal.resample_poly(wide(x), up, down), "float32")


@every
@pytest.mark.parametrize("dtype", [*FLOATING, "int16"])
def test_types_and_rates_that_are_not_whole(gpukit, route, dtype):
    x = random((5000, 2), dtype)
    got = gpukit.compute(route, "resample", x, "--rate", 1e6 / 3, "--to", "0.25M")
    assert_close(got, signal.resample_poly(wide(x), 3, 4), np.result_type(dtype, "float32"))


@every
def test_a_long_sum_keeps_its_digits(gpukit, route):
    x = np.full((700_000, 8), 0.7, "float32")
    got = gpukit.compute(route, "resample", x, "--rate", 20000, "--to", 1)
    np.testing.assert_allclose(got[12:-12], 0.7, rtol=2e-6)


@every
def test_nan_reaches_only_as_far_as_the_weights(gpukit, route):
    x = random(3000)
    x[1000] = np.nan
    got = gpukit.compute(route, "resample", x, "--rate", 2, "--to", 3)
    assert np.flatnonzero(np.isnan(got)).tolist() == list(range(1485, 1516))


@places
@pytest.mark.parametrize("rates", [(44100, 48000), (48000, 1000)])
def test_tiles(gpukit, rig, where, rates):
    assert_tiles_agree(gpukit, rig, where, "resample", random((90001, 2)), "--rate", rates[0], "--to", rates[1])


def test_the_new_rate_is_written_and_passed_on(gpukit):
    x = random((4410, 2), "int16") // 4
    wavfile.write(gpukit.folder / "a.wav", 44100, x)
    for words in (["a.wav"], [x / 32768, "--rate", "44.1kHz", "--bits", 16]):
        gpukit.run("resample", *words, "--to", "48k", "-o", "b.wav")
        rate, got = wavfile.read(gpukit.folder / "b.wav")
        assert (rate, got.dtype) == (48000, "int16")
        assert np.abs(got - signal.resample_poly(wide(x), 160, 147)).max() < 0.51
    assert (
        gpukit.array("resample", x, "--rate", 44100, "--to", 8000, "then", "psd", "--length", 64)["frequency"][-1]
        == 4000
    )
    assert_equal(gpukit.array("resample", "a.wav", "--to", 44100), (x / 32768).astype("float32"))


def test_refusals(gpukit):
    x = random(100)
    gpukit.fails(2, "resample", x, "--to", 100, saying="no sample rate")
    gpukit.fails(2, "resample", x, "--rate", 100, saying="--to")
    gpukit.fails(2, "resample", x, "--rate", 1, "--to", 1e7, saying="two steps")
    advice = gpukit.run("resample", x, "--rate", 1, "--to", np.pi, code=2).stderr.split()[-1]
    assert len(gpukit.array("resample", x, "--rate", 1, "--to", advice)) == 315
