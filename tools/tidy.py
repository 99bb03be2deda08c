"""Runs clang-tidy on each source of a build, but for those that passed as they stand. Usage: tidy.py BUILD_FOLDER"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TIDY = "clang-tidy-22"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "gpukit-tidy"


@functools.cache
def closure(path: Path) -> frozenset[Path]:
    """The file and the project's headers that it includes."""
    named = (ROOT / name for name in re.findall(r'#include "(.+)"', path.read_text()))
    return frozenset({path}).union(*(closure(header) for header in named if header.exists()))


def flags_of(source: Path, command: str) -> list[str]:
    """clang cannot take nvcc's command line, so a kernel file gets the same include paths as host-only CUDA."""
    words = shlex.split(command)
    paths = [word for word in words if word.startswith(("-I", "-D"))]
    paths += [f"-isystem{words[i + 1]}" for i, word in enumerate(words) if word == "-isystem"]
    if source.suffix != ".cu":
        return ["-std=gnu++20", "-Wno-deprecated-declarations", *paths]  # libstdc++ 12 uses its own deprecated parts
    toolkit = Path(words[0]).resolve().parents[1]
    cuda = ["-x", "cuda", "--cuda-host-only", "-nocudalib", f"--cuda-path={toolkit}", "-Wno-unknown-cuda-version"]
    return ["-std=gnu++20", *cuda, f"-isystem{toolkit}/include/cccl", *paths]


def check(source: Path, flags: list[str], version: str) -> bool:
    digest = hashlib.sha256((version + " ".join(flags).replace(str(ROOT), "")).encode())
    for path in [ROOT / ".clang-tidy", ROOT / "lib/core/config.hpp.in", *sorted(closure(source))]:
        digest.update(path.read_bytes().replace(bytes(ROOT), b""))
    stamp = CACHE / digest.hexdigest()
    if stamp.exists():
        return True
    words = [TIDY, "--quiet", f"--config-file={ROOT}/.clang-tidy", str(source), "--", *flags]
    done = subprocess.run(words, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        stamp.touch()
    else:
        print(done.stdout or done.stderr, flush=True)
    return done.returncode == 0


def main(build: Path) -> bool:
    CACHE.mkdir(parents=True, exist_ok=True)
    version = subprocess.run([TIDY, "--version"], capture_output=True, text=True, check=True).stdout
    commands = {
        Path(entry["file"]): entry["command"] for entry in json.loads((build / "compile_commands.json").read_text())
    }
    commands.setdefault(ROOT / "lib/cuda/absent.cpp", commands[ROOT / "cmd/main.cpp"])
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda source: check(source, flags_of(source, commands[source]), version), commands))
    print(f"clang-tidy: {sum(passed)} of {len(passed)} files are clean")
    return all(passed)


if __name__ == "__main__":
    sys.exit(0 if main(Path(sys.argv[1])) else 1)
