"""Filters, resampling and spectra of long recordings, on resident data."""

import cupy as cp
import numpy as np
from cupyx.scipy import signal as card_signal
from measure import ran, report, speed_row
from on_card import device_time, row
from scipy import signal

SAMPLES = 1 << 27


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
