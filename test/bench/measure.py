"""What the benchmark's parts share: rows, and ways to run and time a process."""

import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BINARY = os.environ.get("GPUKIT_BINARY", str(ROOT / "build/gpukit"))
RUNS = 3


class Row(NamedTuple):
    """The page shows the first four. The target, and whether it is met, are printed for the developer."""

    work: str
    ours: str
    peer: str
    result: str
    target: str
    met: bool | None


def duration(seconds):
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def speed_row(work, ours, peer_name, peer, target=None, ran=""):
    """`target` is the least ratio of the peer's time to ours."""
    ratio = peer / ours
    return Row(
        work,
        f"{duration(ours)} {ran}".strip(),
        f"{peer_name} {duration(peer)}",
        f"{ratio:.3g}x" if ratio < 999 else f"{ratio:.0f}x",
        f"{target}x" if target else "",
        ratio >= target if target else None,
    )


def command(text):
    return [BINARY, *text.split()]


def python(code):
    return [sys.executable, "-c", code]


def report(text, env=None):
    done = subprocess.run([*command(text), "--json"], stdout=subprocess.PIPE, env=env, check=True)
    print(text, done.stdout.decode(), file=sys.stderr, end="")
    return json.loads(done.stdout)


def ran(report):
    return f"({report['backend']}, `{report['variant']}`)"


def remove(name):
    if Path(name).is_dir():
        shutil.rmtree(name)
    Path(name).unlink(missing_ok=True)


def wall_time(words, output="out.npy", runs=RUNS, env=None):
    """The median for a whole process. Its output is deleted before each run, for gpukit and its peers alike."""
    times = []
    for _ in range(runs):
        remove(output)
        start = time.perf_counter()
        subprocess.run(words, stdout=subprocess.DEVNULL, env=env, check=True)
        times.append(time.perf_counter() - start)
    print(words[-1][:60], [duration(t) for t in times], file=sys.stderr)
    return statistics.median(times)


def seconds_of(work, runs=RUNS):
    """The median for a function in this process."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def peak_memory(words):
    """In MiB. A bare interpreter starts the process, since a child inherits the peak of a large parent."""
    launcher = """import os, sys
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(usage.ru_maxrss)
sys.exit(status != 0)"""
    done = subprocess.run([sys.executable, "-S", "-c", launcher, *words], stdout=subprocess.PIPE, check=True)
    return int(done.stdout.split()[-1]) / 1024


def require_same(ours, peers, tolerance=1e-4):
    """Two .npy files, by about a million elements from all over them."""
    a, b = np.load(ours, mmap_mode="r"), np.load(peers, mmap_mode="r")
    assert (a.shape, a.dtype) == (b.shape, b.dtype), (a.shape, a.dtype, b.shape, b.dtype)
    step = max(1, len(a) // 127)
    assert np.abs(a[::step] - b[::step]).max() <= tolerance * np.abs(b[::step]).max(), f"{ours} and {peers} differ"


def generate(name, shape, dtype="float32", seed=0):
    subprocess.run(
        command(f"gen normal --shape {shape} --dtype {dtype} --seed {seed} --backend cpu -o {name}"), check=True
    )
    return name
