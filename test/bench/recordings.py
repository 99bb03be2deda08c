"""Long recordings from file to file, with no CUDA context alive elsewhere."""

import os

import numpy as np
from measure import Row, command, duration, generate, peak_memory, python, ran, remove, report, speed_row, wall_time

CHAIN = (
    "filter a.cf32 --rate 2.4M --lowpass 200k then resample --to 480k then psd --length 4096"
    " --host-memory-limit 1G -q -o out.npy"
)

# The whole recording at once is the quickest way, given memory for some nine times the file.
SCRIPT = """import numpy, scipy.fft, {xp} as xp
from {scipy} import signal
sections = signal.butter(4, 2e5, fs=2.4e6, output="sos").astype("float32")
x = signal.sosfiltfilt(sections, xp.asarray(numpy.fromfile("a.cf32", "complex64")))
with scipy.fft.set_workers(-1):
    _, power = signal.welch(signal.resample_poly(x, 1, 5), 480e3, nperseg=4096, return_onesided=False)
xp.save("peer.npy", xp.fft.fftshift(power))"""


def write_radio_file(gibibytes):
    """Noise under two carriers. It repeats a block of 128 MiB, so the spectrum hardly depends on the length."""
    phase = np.arange(1 << 24) * (2j * np.pi / (1 << 24))
    noise = np.random.default_rng(0).standard_normal(2 << 24, "float32").view("complex64") / 20
    block = (noise + np.exp(phase * 700_001) / 3 + np.exp(phase * -5_000_000) / 2).astype("complex64")
    with open("a.cf32", "wb") as file:
        for _ in range(8 * gibibytes):
            block.tofile(file)
    os.sync()


def require_scipys_spectrum(power, tolerance):
    expected = np.load("scipy.npy")
    assert np.abs(power - expected).max() <= tolerance * expected.max()


def radio_row(work, backend, peer_name, peer):
    job = f"{CHAIN} --backend {backend}"
    done = report(job)
    require_scipys_spectrum(np.load("out.npy")["power"], 1e-4)
    return speed_row(work, wall_time(command(job)), peer_name, peer, 1, ran(done))


def radio_beside_scipy():
    write_radio_file(1)
    peer = wall_time(python(SCRIPT.format(xp="numpy", scipy="scipy")), "peer.npy", runs=1)
    os.rename("peer.npy", "scipy.npy")
    yield radio_row("filter, resample and psd of 1 GiB of radio samples, `cpu`", "cpu", "SciPy script", peer)


def radio_beside_cupy():
    # The first run compiles, and the median leaves it out.
    peer = wall_time(python(SCRIPT.format(xp="cupy", scipy="cupyx.scipy")), "peer.npy")
    require_scipys_spectrum(np.load("peer.npy"), 1e-3)
    yield radio_row("the same, `auto`", "auto", "CuPy script", peer)


def long_radio_file():
    write_radio_file(8)
    done, peak = report(CHAIN), peak_memory(command(CHAIN))
    require_scipys_spectrum(np.load("out.npy")["power"], 1e-3)  # SciPy saw an eighth of it
    ours = f"{duration(wall_time(command(CHAIN)))} {ran(done)}, {peak:.0f} MiB resident"
    yield Row("the same with 8 GiB, under `--host-memory-limit 1G`", ours, "", "", "under 1 GiB", peak < 1024)
    remove("a.cf32")


def long_plot():
    job = f"plot {generate('a.npy', 100_000_000)} -o out.png"
    done = report(job)
    ours = f"{duration(wall_time(command(job), 'out.png'))} {ran(done)}"
    yield Row("plot of 100 million points", ours, "", "", "", None)
