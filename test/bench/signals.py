"""Filters, resampling and spectra of long recordings."""

import os
import time
from pathlib import Path

import cupy as cp
import numpy as np
from cupyx.scipy import signal as card_signal
from measure import Row, command, duration, peak_memory, python, ran, report, speed_row, wall_time
from on_card import device_time, row
from scipy import signal

SAMPLES = 1 << 27

# The whole recording at once is the quickest that SciPy can do, given some 70 GiB of memory.
SCRIPT = """import numpy as np
from scipy import fft, signal
sections = signal.butter(4, 2e5, fs=2.4e6, output="sos").astype("float32")
x = signal.sosfiltfilt(sections, np.fromfile("a.cf32", "complex64"))
with fft.set_workers(-1):
    _, power = signal.welch(signal.resample_poly(x, 1, 5), 480e3, nperseg=4096, return_onesided=False)
np.save("peer.npy", fft.fftshift(power))"""


def recording(shape, lifelike=False):
    """Noise; or notes that start loudly and fade by 60 dB, over the noise of a 16-bit recorder."""
    x = cp.random.default_rng(0).standard_normal(shape, "float32")
    if lifelike:
        note, sample = cp.divmod(cp.arange(len(x)), 48000)
        x = (cp.sin(sample * (0.03 + note % 37 / 200)) * cp.exp(sample / -7000) / 2 + x / 32768).astype("float32")
    cp.save("a.npy", x)
    return x


def filters():
    sections = signal.butter(16, 4000, fs=48000, output="sos")
    on_card = cp.asarray(sections, "float32")
    for shape, target in [((SAMPLES,), 50), ((SAMPLES // 64, 64), 20)]:
        x = recording(shape)
        rows = cp.ascontiguousarray(x.T)  # the peer's better layout
        peer = device_time(lambda rows=rows: card_signal.sosfilt(on_card, rows), 1)
        expected = card_signal.sosfilt(cp.asarray(sections), rows.astype("float64")).T
        work = f"filter --causal, 8 sections, {'2^27 samples' if len(shape) == 1 else '64 channels of 2^21'}"
        job = "filter a.npy --rate 48000 --lowpass 4000 --order 16 --causal --backend gpu"
        yield row(work, job, expected, "CuPy", peer, target, tolerance=1e-5)


def resampling():
    x = recording((SAMPLES,))
    for up, down, target in [(160, 147, 6), (147, 160, None), (1, 50, None)]:
        peer = device_time(lambda up=up, down=down: card_signal.resample_poly(x, up, down), 2)
        job = f"resample a.npy --rate {down} --to {up} --backend gpu"
        expected = card_signal.resample_poly(x, up, down)
        yield row(f"resample by {up}/{down}, 2^27 samples", job, expected, "CuPy", peer, target, tolerance=1e-5)


def spectra():
    x = recording((SAMPLES,))
    peer = device_time(lambda: card_signal.welch(x, nperseg=4096), 2)
    done = report("psd a.npy --rate 1 --length 4096 --backend gpu --repeat 15 -o out.npy")
    np.testing.assert_allclose(np.load("out.npy")["power"], card_signal.welch(x, nperseg=4096)[1].get(), rtol=1e-4)
    yield speed_row("psd of length 4096, 2^27 samples", done["timing_ms"]["compute"] / 1e3, "CuPy", peer, 12, ran(done))


def long_kernels():
    weights = cp.asarray(signal.firwin(1025, 0.1), "float32")
    cp.save("k.npy", weights)
    for lifelike in (False, True):
        x = recording((SAMPLES,), lifelike)
        peers = {
            name: device_time(lambda x=x, name=name: getattr(card_signal, name)(x, weights, "same"), 2)
            for name in ("oaconvolve", "fftconvolve")
        }
        name = min(peers, key=peers.get)
        work = f"convolve with 1,025 taps, 2^27 samples of {'fading notes' if lifelike else 'noise'}"
        job = "convolve a.npy --kernel k.npy --border constant --backend gpu"
        yield row(
            work, job, card_signal.oaconvolve(x, weights, "same"), f"CuPy's `{name}`", peers[name], 4, tolerance=1e-5
        )


def write_radio_file():
    """8 GiB of noise under two carriers."""
    phase = np.arange(1 << 24) * (2j * np.pi / (1 << 24))
    noise = np.random.default_rng(0).standard_normal(2 << 24, "float32").view("complex64") / 20
    block = (noise + np.exp(phase * 700_001) / 3 + np.exp(phase * -5_000_000) / 2).astype("complex64")
    with open("a.cf32", "wb") as file:
        for _ in range(64):
            block.tofile(file)
    os.sync()


def radio_rows(peer):
    chain = "filter a.cf32 --rate 2.4M --lowpass 200k then resample --to 480k then psd --length 4096 -q -o out.npy"
    work = "filter, resample and psd of 8 GiB of radio samples, under `--host-memory-limit 1G`"
    for backend, target in [("auto", 30), ("cpu", None)]:
        job = f"{chain} --host-memory-limit 1G --backend {backend}"
        seconds = wall_time(command(job))
        done, expected = report(job), np.load("peer.npy")
        assert np.abs(np.load("out.npy")["power"] - expected).max() <= 1e-4 * expected.max()
        yield speed_row(f"{work}, `{backend}`", seconds, "SciPy", peer, target, ran(done))
        peak = peak_memory(command(job))
        yield Row("the same job's resident memory", f"{peak:.0f} MiB", "", "", "under 1 GiB", peak < 1024)


def radio_file():
    write_radio_file()
    yield from radio_rows(wall_time(python(SCRIPT), "peer.npy", runs=1))
    Path("a.cf32").unlink()


def long_plot():
    recording((100_000_000,))
    start = time.perf_counter()
    done = report("plot a.npy -o out.png")
    yield Row(
        "plot of 100 million points, from file to file",
        f"{duration(time.perf_counter() - start)} {ran(done)}",
        "",
        "",
        "",
        None,
    )
