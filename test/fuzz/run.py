"""Runs the fuzz targets, seeded with the files that the tests of formats leave. Findings land in BUILD/findings."""

import argparse
import ast
import contextlib
import hashlib
import importlib
import os
import re
import subprocess
import sys
import tempfile
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
# These have programs of their own, and take their seeds from the strings in a file of tests.
TEXTS = {"expression": "test_eval.py", "location": "test_mandelbrot.py"}
TARGETS = ["npy", "npz", "mat", "mtx", "table", "bmp", "tga", "hdr", "pnm", "tiff", "jpeg", "wrappers", *TEXTS]
TARGETS += ["fits", "netcdf", "volumes", "zarr", "sigmf"]
SEEDING = [
    "array_files",
    "sparse_files",
    "picture_files",
    "tables",
    "tiff",
    "matlab",
    "sound",
    "radio",
    "file_safety",
    "round_trips",
    "fits",
    "hdf5",
    "zarr",
    "volumes",
    "tiff_geometry",
]
LONGEST = 16384


def as_members(files):
    return b"".join(name.encode() + b"=" + content + b"<next>" for name, content in files.items())


def gather_seeds(seeds):
    with tempfile.TemporaryDirectory() as folder:
        tests = [sys.executable, "-m", "pytest", "-n", "auto", "--basetemp", folder, "-k", "not real"]
        subprocess.run([*tests, *(f"test/conformance/test_{name}.py" for name in SEEDING)], cwd=ROOT, check=True)
        seeds.mkdir()
        for path in Path(folder).rglob("*"):
            if path.is_dir() and path.suffix == ".zarr":
                files = sorted(
                    (file for file in path.rglob("*") if file.is_file()), key=lambda file: file.name.isdigit()
                )
                contents = [as_members({str(file.relative_to(path)): file.read_bytes() for file in files[:8]})]
            elif path.is_file() and path.stat().st_size <= LONGEST:
                contents = [path.read_bytes()]
            else:
                continue
            with contextlib.suppress(zipfile.BadZipFile, IsADirectoryError), zipfile.ZipFile(path) as archive:
                contents.append(as_members({name: archive.read(name) for name in archive.namelist()}))
            for content in contents:
                (seeds / hashlib.sha256(content).hexdigest()).write_bytes(content[:LONGEST])


def gather_texts(seeds):
    sys.path.insert(0, str(ROOT / "test/conformance"))
    tree = ast.parse((ROOT / "test/conformance" / TEXTS[seeds.name]).read_text())
    texts = [node.value for node in ast.walk(tree) if isinstance(node, ast.Constant) and isinstance(node.value, str)]
    if seeds.name == "expression":
        texts += [importlib.import_module("expressions").case(seed)[0] for seed in range(200)]
    seeds.mkdir()
    for number, text in enumerate(texts):
        (seeds / str(number)).write_text(text)


def seeds_of(build, target):
    seeds = build / (target if target in TEXTS else "seeds")
    if not seeds.exists():
        (gather_texts if target in TEXTS else gather_seeds)(seeds)
    return seeds


def fuzz(build, target, seconds):
    corpus, log = build / "corpus" / target, build / f"{target}.log"
    corpus.mkdir(parents=True, exist_ok=True)
    words = [
        build / (f"gpukit-fuzz-{target}" if target in TEXTS else "gpukit-fuzz"),
        f"-max_len={LONGEST}",
        "-timeout=20",
        "-report_slow_units=20",
        f"-artifact_prefix={build}/findings/{target}-",
    ]
    with log.open("w") as stream:
        for more in (["-merge=1", corpus, seeds_of(build, target)], [f"-max_total_time={seconds}", corpus]):
            done = subprocess.run([*words, *more], env={**os.environ, "GPUKIT_FUZZ_TARGET": target}, stderr=stream)
    summary = re.search(r"Done \d+ runs.*", log.read_text(errors="replace"))
    clean = done.returncode == 0 and not any((build / "findings").glob(f"{target}-*"))
    print(f"{target}: {summary[0] if clean else f'FAILED, see {log}'}", flush=True)
    return clean


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--seconds", type=int, default=600)
    parser.add_argument("--jobs", type=int, default=1)
    options = parser.parse_intermixed_args()
    (options.build / "findings").mkdir(exist_ok=True)
    for target in options.targets or TARGETS:
        seeds_of(options.build, target)
    with ThreadPoolExecutor(options.jobs) as pool:
        return all(list(pool.map(lambda name: fuzz(options.build, name, options.seconds), options.targets or TARGETS)))


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
