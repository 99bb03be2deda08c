"""Ways to time work on the card, gpukit's and its peers'."""

import statistics

import cupy as cp
import numpy as np
from measure import ran, remove, report, speed_row


def device_time(work, calls=10):
    """Calls follow each other closely, so that Python's overhead does not count against the peer."""
    work()
    times = []
    for _ in range(5):
        start, stop = cp.cuda.Event(), cp.cuda.Event()
        start.record()
        for _ in range(calls):
            work()
        stop.record()
        stop.synchronize()
        times.append(cp.cuda.get_elapsed_time(start, stop) / 1e3 / calls)
    return statistics.median(times)


def copy_time(array):
    target = cp.empty_like(array)
    return device_time(lambda: target.data.copy_from_device_async(array.data, array.nbytes))


def ours(text, expected, repeat=15, tolerance=1e-4, within=...):
    """gpukit's time, once its result has been found equal to the peer's."""
    remove("out.npy")
    done = report(f"{text} --repeat {repeat} -o out.npy")
    got = cp.asarray(np.load("out.npy", mmap_mode="r"))
    assert got.shape == expected.shape and cp.abs(got - expected)[within].max() <= tolerance * cp.abs(expected).max(), (
        text
    )
    return done["timing_ms"]["compute"] / 1e3, done


def row(work, text, expected, peer_name, peer, target=None, **options):
    seconds, done = ours(text, expected, **options)
    return speed_row(work, seconds, peer_name, peer, target, ran(done))
