import numpy as np
import pytest
from harness import FLOATING, assert_close, random, routes, wide
from scipy import signal
from scipy.io import wavfile
from tiling import in_tiles, places

every = routes("filter")
BANDS = {"lowpass": 1200, "highpass": 300, "bandpass": [300, 3400], "bandstop": [45, 55]}


def words_for(kind, hertz):
    return [f"--{kind}", ",".join(map(str, np.atleast_1d(hertz)))]


def scipy_filter(sections, x, causal):
    return (signal.sosfilt if causal else signal.sosfiltfilt)(sections, wide(x), axis=0)


def assert_within(got, expected, share):
    assert got.shape == expected.shape
    assert np.abs(got - expected).max() <= share * np.abs(expected).max()


@every
@pytest.mark.parametrize("kind", BANDS)
@pytest.mark.parametrize("order", [1, 4, 7, 16])
@pytest.mark.parametrize("causal", [False, True])
def test_butterworth_equals_scipy(gpukit, route, kind, order, causal):
    x = random(20011, "float64") + 3
    job = [*words_for(kind, BANDS[kind]), "--order", order, "--rate", "16k", *["--causal"] * causal]
    sections = signal.butter(order, BANDS[kind], kind, fs=16000, output="sos")
    assert_within(gpukit.compute(route, "filter", x, *job), scipy_filter(sections, x, causal), 1e-8)


@every
@pytest.mark.parametrize("dtype", [*FLOATING, "int16"])
@pytest.mark.parametrize("shape", [(16,), (33, 2), (3001, 3), (1000, 7), (777, 8), (300, 131), (257, 2, 3)])
def test_types_and_channels(gpukit, route, dtype, shape):
    x = random(shape, dtype)
    got = gpukit.compute(route, "filter", x, "--lowpass", 0.01, "--rate", 1)
    assert got.dtype == np.result_type(dtype, "float32")
    assert_within(
        got, scipy_filter(signal.butter(4, 0.02, output="sos"), x, False), max(np.finfo(got.dtype).eps * 8, 1e-11)
    )


@every
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("hertz", [20, 0.5, 95980])
def test_poles_near_the_unit_circle(gpukit, route, causal, hertz):
    time = np.arange(1_500_000) / 192000
    x = (random(len(time)) / 10 + np.sin(2 * np.pi * 13 * time) + 0.5).astype("float32")
    kind = "highpass" if hertz < 100 else "lowpass"
    got = gpukit.compute(route, "filter", x, f"--{kind}", hertz, "--order", 8, "--rate", 192000, *["--causal"] * causal)
    assert_within(got, scipy_filter(signal.butter(8, hertz, kind, fs=192000, output="sos"), x, causal), 1e-5)


@every
def test_a_small_signal_on_a_large_offset(gpukit, route):
    x = random(50000) + np.float32(30000)
    got = gpukit.compute(route, "filter", x, "--highpass", 100, "--rate", 8000)
    assert_within(got, scipy_filter(signal.butter(4, 100, "high", fs=8000, output="sos"), x, False), 1e-6)


@every
@pytest.mark.parametrize("causal", [False, True])
def test_the_users_sections(gpukit, route, causal):
    x, sections = random((5000, 2), "float64"), signal.ellip(9, 0.5, 70, 0.2, output="sos")
    np.savetxt(gpukit.folder / "s.csv", sections * [[2], [1], [-4], [1], [1]], delimiter=",")
    got = gpukit.compute(route, "filter", x, "--sos", "s.csv", *["--causal"] * causal)
    assert_within(got, scipy_filter(sections, x, causal), 1e-11)


@every
def test_a_filter_that_never_forgets(gpukit, route):
    x = random(100_000, "float64")
    assert_close(
        gpukit.compute(route, "filter", x, "--sos", np.array([1.0, 0, 0, 1, -1, 0]), "--causal"),
        x.cumsum(),
        roundings=999,
    )


@places
@pytest.mark.parametrize("causal", [False, True])
@pytest.mark.parametrize("shape, dtype", [((300_001,), "float32"), ((60_001, 3), "complex64"), ((70, 3000), "float32")])
@pytest.mark.parametrize("hertz", [30000, 20])
def test_tiles_whether_the_filter_forgets_soon_or_late(gpukit, rig, where, causal, shape, dtype, hertz):
    x = random(shape, dtype) + 1
    got = in_tiles(
        gpukit,
        rig,
        where,
        "filter",
        x,
        "--highpass",
        hertz,
        "--order",
        8,
        "--rate",
        "192k",
        *["--causal"] * causal,
        kibibytes=500,
    )
    assert_within(got, scipy_filter(signal.butter(8, hertz, "high", fs=192000, output="sos"), x, causal), 1e-5)


def test_a_row_is_one_channel(gpukit):
    x = random((1, 500))
    got = gpukit.array("filter", x, "--lowpass", 10, "--rate", 100)
    assert_within(got[0], scipy_filter(signal.butter(4, 0.2, output="sos"), x[0], False), 1e-6)
    gpukit.array("filter", random((20, 500)), "--lowpass", 10, "--rate", 100)
    assert "transpose" in gpukit.notes


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "float32"])
def test_a_file_keeps_its_depth_and_rate(gpukit, dtype):
    loudest, middle = (0.5, 0) if dtype == "float32" else (np.iinfo(dtype).max // 4, 128 * (dtype == "uint8"))
    x = (np.sin(np.arange(4000)[:, None] / [30, 2]) * loudest + middle).astype(dtype)
    wavfile.write(gpukit.folder / "a.wav", 8000, x)
    gpukit.json("filter", "a.wav", "--lowpass", 200, "-o", "b.wav")
    rate, got = wavfile.read(gpukit.folder / "b.wav")
    assert (rate, got.dtype, gpukit.notes) == (8000, dtype, "")
    expected = scipy_filter(signal.butter(4, 0.05, output="sos"), x, False)
    assert np.abs(got - expected).max() <= (1e-6 if dtype == "float32" else 0.51)


def test_clipping_is_reported(gpukit):
    square = np.where(np.arange(4000) // 100 % 2, 32767, -32768).astype("int16")
    wavfile.write(gpukit.folder / "a.wav", 8000, square)
    gpukit.json("filter", "a.wav", "--lowpass", 500, "-o", "b.wav")
    levels = np.rint(scipy_filter(signal.butter(4, 0.125, output="sos"), square, False))
    assert f"clipped {np.sum(np.abs(levels) > 32768)} samples outside -1 to 1" in gpukit.notes


@every
@pytest.mark.parametrize("fault", [np.nan, np.inf])
def test_nan_is_not_spread_in_silence(gpukit, route, fault):
    x = random(9000)
    x[100] = fault
    job = ["--lowpass", 1000, "--rate", 8000, "--causal", "--variant", route.variant]
    gpukit.fails(3, "filter", x, *job, saying="NaN or infinity")
    assert np.isfinite(gpukit.array("eval", "where(isfinite(x), x, 0)", x, "then", "filter", *job)).all()


@pytest.mark.parametrize(
    "words, saying",
    [
        ("--lowpass 4000 --rate 8000", "below 4000 Hz, which is half the rate"),
        ("--bandpass 10,5k --rate 8000", "cut-off of 5000 Hz"),
        ("--highpass 1e-5 --rate 8000", "Resample"),
        ("--lowpass 100", "no sample rate.*--rate"),
        ("--lowpass 100 --rate 8000 --order 20", "too short.*more than 63"),
        ("--lowpass 0 --rate 8000", "not a frequency"),
        ("--bandstop 60,50 --rate 8000", "lower first"),
        ("--lowpass 1,2 --rate 8000", "one frequency"),
        ("--rate 8000", "exactly one"),
        ("--lowpass 10 --highpass 5 --rate 8000", "exactly one"),
    ],
)
def test_refusals(gpukit, words, saying):
    gpukit.fails(2, "filter", random(50), *words.split(), saying=saying)


def test_sections_that_cannot_run(gpukit):
    for sections, saying in [
        (np.ones((2, 5)), "rows of six"),
        (np.ones((33, 6)), "most is 32"),
        (np.array([1.0, 0, 0, 0, 0, 0]), "a0 of 0"),
        (np.array([1.0, 0, 0, 1, -2.1, 1]), "unstable"),
        (np.array([1.0, 0, 0, 1, -1, 0]), "--causal"),
    ]:
        gpukit.fails(2, "filter", random(500), "--sos", sections, saying=saying)


def test_the_given_rate_must_not_contradict_the_files(gpukit):
    wavfile.write(gpukit.folder / "a.wav", 8000, random(100))
    gpukit.fails(2, "filter", "a.wav", "--lowpass", 10, "--rate", 9000, saying="a.wav has a rate of 8000")


@pytest.mark.parametrize("job", ["filter --highpass 20", "resample --to 250", "psd --length 64"])
@pytest.mark.parametrize("clock", ["t", "Time (s)", "time_ms"])
def test_a_column_of_times_is_no_channel(gpukit, job, clock):
    volts = random(200, "float64")
    table = gpukit.write("log.csv", f"{clock},volts\n" + "".join(f"{i / 500},{v}\n" for i, v in enumerate(volts)))
    words = [*job.split(), "--rate", 500]
    gpukit.fails(2, *words, table, saying="treated as a channel.*--index")
    np.testing.assert_array_equal(
        gpukit.array(*words, table, "--index", clock).ravel(), gpukit.array(*words, volts).ravel()
    )


def test_only_a_clock_is_refused_and_a_record_gets_advice_of_its_own(gpukit):
    job = ["filter", "--rate", 500, "--lowpass", 20]
    assert gpukit.array(*job, gpukit.write("a.csv", "time_of_flight,x\n" + "1.5,2.5\n" * 99)).shape == (99, 2)
    np.save(gpukit.folder / "r.npy", np.ones(99, [("time", "f8"), ("x", "f8")]))
    gpukit.fails(2, *job, "r.npy", saying="r.npy:FIELD")
    np.testing.assert_allclose(gpukit.array(*job, "r.npy:x"), 1)
