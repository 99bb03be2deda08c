"""After kill -9 or a full disk, at any point of a job, each output is the old file or the whole new one.

A preloaded library counts the calls that change the disk, and spoils the first, then the second, and so on to the last.
GPUKIT_EVERY_FAULT=1 runs every job under every condition, which takes minutes.
"""

import csv
import io
import itertools
import os
import re
import shutil
import signal
import subprocess

import numpy as np
import pytest
from harness import ROOT, random

SOURCE = ROOT / "test/rig/faults.c"
EVERY_CASE = os.environ.get("GPUKIT_EVERY_FAULT") == "1"
pytestmark = pytest.mark.skipif(not SOURCE.exists(), reason="a bundle has no sources")

# Each job, and its outputs.
JOBS = {
    "files": ("convert a.npy -o o.npy -o o.png -o o.tif -o o.csv", "o.npy o.png o.tif o.csv"),
    "parts": ("convert a.npy -o kept.h5:/g/new -o kept.fits:NEW -o o.h5", "kept.h5 kept.fits o.h5"),
    "zarr": ("convert a.npy --chunks 8x16 -o o.zarr -o kept.zarr:g/new", "o.zarr kept.zarr/g/new"),
    "recordings": (
        "eval ravel(x)/300 a.npy --rate 8000 --bits 16 -o o.sigmf-meta -o o.wav -o o.flac",
        "o.sigmf-meta o.sigmf-data o.wav o.flac",
    ),
    "tiles": (
        "eval x+1 large.npy --as p then eval p*2 --host-memory-limit 2M -o p=o.npy -o o.raw",
        "o.npy o.raw",
    ),
    "batch": (
        "batch a.npy b.npy --table table.csv -o out/{stem}.png -o out/{stem}.npy -- threshold",
        "out/a.png out/a.npy out/b.png out/b.npy table.csv",
    ),
}
RARER_JOBS = {
    "pictures": (
        "convert a.npy -o o.jpg -o o.webp -o o.bmp -o o.tga -o o.pgm -o o.pfm -o o.ome.tif",
        "o.jpg o.webp o.bmp o.tga o.pgm o.pfm o.ome.tif",
    ),
    "arrays": (
        "convert a.npy -o o.npz -o o.mat -o o.mtx -o o.nii.gz -o o.mrc -o o.fz -o o.raw",
        "o.npz o.mat o.mtx o.nii.gz o.mrc o.fz o.raw",
    ),
    "results": ("svd a.npy -o all.h5 -o u=u.npz -o s=s.csv.gz", "all.h5 u.npz s.csv.gz"),
    "archive": ("eval ravel(x)/300 a.npy --rate 8000 -o o.sigmf -o o.wav", "o.sigmf o.wav"),
    "chunks": (
        "eval x+1 large.npy --as p then eval p*2 --chunks 100x600 --host-memory-limit 3M -o p=o.zarr -o o.h5",
        "o.zarr o.h5",
    ),
    "gather": ("batch a.npy b.npy --table table.csv --gather all.npy -- transpose", "all.npy table.csv"),
}

# The fault, whether the outputs exist already, and whether the file system is like NFS.
FAULTS = ["kill", "full", "once"]
CASES = [(job, fault, True, False) for job in JOBS for fault in ("kill", "once")]
CASES += [("batch", "full", False, False), ("zarr", "kill", True, True), ("zarr", "full", True, True)]
if EVERY_CASE:
    CASES = list(itertools.product(JOBS | RARER_JOBS, FAULTS, [True, False], [False, True]))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("faults") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-Wall", "-Wextra", "-Werror", SOURCE, "-o", path], check=True)
    return path


def files_in(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def part_of(files, output):
    """A file's bytes, or those of each file in a folder."""
    return {name: content for name, content in files.items() if name == output or name.startswith(output + "/")}


def write_inputs(folder, seed):
    for number, (name, shape) in enumerate({"a": (16, 16), "b": (16, 16), "large": (600, 600)}.items()):
        np.save(folder / f"{name}.npy", random(shape, "uint8", seed + number))


def with_stores_put_back(files, old):
    """NFS cannot exchange two folders, so an old store may be left whole beside its place, as NAME.old-NUMBER."""
    files = dict(files)
    for aside, place in {found.group(0, 1) for name in files if (found := re.match(r"(.*)\.old-\w+", name))}:
        store = {name.replace(aside, place): files.pop(name) for name in part_of(files, aside)}
        assert store == part_of(old, place)
        if not part_of(files, place):
            files |= store
    return files


def assert_table_is_true(now, new):
    """A batch goes on after an input fails, so its new table may have rows that say so."""
    rows, whole = (list(csv.DictReader(io.StringIO(files["table.csv"].decode()))) for files in (now, new))
    assert now["table.csv"].endswith(b"\n")
    for row, expected in zip(rows, whole, strict=True):
        own = [name for name in new if name.startswith(f"out/{row['input'][0]}.")]
        failed = row["status"] == "failed" and "No space" in row["message"]
        assert failed or (row == expected and all(now.get(name) == new[name] for name in own)), row


@pytest.mark.parametrize(("job", "fault", "exist", "nfs"), CASES)
def test_each_output_is_old_or_whole(gpukit, library, tmp_path_factory, record_property, job, fault, exist, nfs):
    words, outputs = (text.split() for text in (JOBS | RARER_JOBS)[job])
    words += ["--backend", "cpu", "--threads", "1"]
    folder, before = gpukit.folder, tmp_path_factory.mktemp("before")
    counter = tmp_path_factory.mktemp("counter") / "calls"

    def run(call):
        counter.write_bytes(bytes(8))
        faults = {"FAULT": fault, "FAULT_AT": str(call), "FAULT_COUNTER": str(counter), "FAULT_NFS": "1" * nfs}
        sanitizer = os.environ["ASAN_OPTIONS"] + ":verify_asan_link_order=0"
        tool = gpukit.alone(LD_PRELOAD=str(library), ASAN_OPTIONS=sanitizer, **faults)
        with tool.start(*words, stderr=subprocess.PIPE, text=True) as process:
            said = process.communicate(timeout=60)[1]
        return process.returncode, said, int.from_bytes(counter.read_bytes(), "little")

    def restore():
        for path in folder.iterdir():
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        shutil.copytree(before, folder, dirs_exist_ok=True)

    write_inputs(folder, 10)
    if exist:
        gpukit.run("convert", "b.npy", "-o", "kept.h5:other", "-o", "kept.fits", "-o", "kept.zarr:other")
        gpukit.run(*words)
    write_inputs(folder, 20)
    assert "large.npy" not in words or "in tiles" in gpukit.run(*words, "--explain").stdout.decode()
    shutil.copytree(folder, before, dirs_exist_ok=True)
    old = files_in(folder)
    code, said, calls = run(0)
    new = files_in(folder)
    assert code == 0, said
    assert calls >= 3 * len(outputs)
    assert all(part_of(old, each) != part_of(new, each) for each in outputs if not each.endswith(("meta", "table.csv")))

    for call in itertools.count(1):
        restore()
        code, said, calls = run(call)
        if calls < call:
            break
        now = files_in(folder)
        if nfs and code != 0:
            now = with_stores_put_back(now, old)
        where = f"call {call}: {said}"
        for output in outputs:
            if output == "table.csv" and code != 0 and now.get(output) != old.get(output):
                assert_table_is_true(now, new)
                continue
            allowed = [part_of(new, output)] + ([part_of(old, output)] if code != 0 else [])
            assert part_of(now, output) in allowed, (output, where)
        hidden = {name for name in now if ".gpukit-" in name}
        others = {
            name for name in (now | old) if name not in hidden and not any(part_of({name: 0}, o) for o in outputs)
        }
        assert all(now.get(name) in (old.get(name), new.get(name)) for name in others), where
        if fault == "kill":
            assert code == -signal.SIGKILL, where
        else:
            assert code == 0 or (code == 1 and re.search("No space left|disk full", said)), where
            assert not list(folder.rglob(".gpukit-*")), where
    assert code == 0, said
    record_property("points", call - 1)
