#!/usr/bin/env -S python3 -B
"""Copies into an installation the shared libraries that it needs from a conda environment, with their licences.

Each gets a name of gpukit's own: libz.so.1 becomes libgpukit-z.so.1. The loader keeps one library of a name in a
process, so Python might otherwise get gpukit's OpenSSL, or gpukit get Python's HDF5.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import licences

GLIBC = re.compile(r"(ld-linux-x86-64|lib(c|m|mvec|dl|rt|resolv|pthread|util))\.so\.\d")
# Two copies of these in one process corrupt each other, so they keep their names, and the first that is loaded serves.
GCC = ("libstdc++.so.6", "libgcc_s.so.1")


def patchelf(*words: str | Path) -> list[str]:
    return subprocess.run(["patchelf", *words], stdout=subprocess.PIPE, text=True, check=True).stdout.split()


class Bundle:
    def __init__(self, conda: Path, top: Path, with_gcc: bool) -> None:
        self.conda = conda
        self.folder = top / "lib/gpukit"
        self.with_gcc = with_gcc
        self.names: dict[Path, str] = {}  # by the real file, since libblas and liblapack are links to OpenBLAS

    def add(self, soname: str) -> str:
        """Copies a library and all that it needs. Returns the name by which to ask for it."""
        if GLIBC.fullmatch(soname) or (soname in GCC and not self.with_gcc):
            return soname
        source = (self.conda / "lib" / soname).resolve()
        if not source.is_file():
            sys.exit(f"{soname} is needed, but is not in {self.conda}. Add its package to environment.txt.")
        if source not in self.names:
            (own,) = patchelf("--print-soname", source) or [soname]
            name = self.names[source] = own if own in GCC else f"libgpukit-{own.removeprefix('lib')}"
            copy = self.folder / name
            self.folder.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, copy)
            subprocess.run(["strip", "--strip-unneeded", copy], check=True)
            patchelf("--set-soname", name, copy)
            self.relink(copy)
        return self.names[source]

    def relink(self, file: Path) -> None:
        """Makes a program or a library use the copies."""
        for needed in patchelf("--print-needed", file):
            if (name := self.add(needed)) != needed:
                patchelf("--replace-needed", needed, name, file)
        # An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which a cluster's modules fill.
        patchelf("--force-rpath", "--set-rpath", Path("$ORIGIN", os.path.relpath(self.folder, file.parent)), file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wheel", action="store_true", help="leave GCC's libraries to the system, as manylinux asks")
    parser.add_argument("conda", type=Path)
    parser.add_argument("opened", nargs="+", help="the libraries that gpukit opens on first use")
    parser.add_argument("top", type=Path)
    options = parser.parse_args()

    conda = options.conda.resolve()
    bundle = Bundle(conda, options.top, with_gcc=not options.wheel)
    for soname in options.opened:
        bundle.add(soname)
    for file in [options.top / "bin/gpukit", options.top / "lib/libgpukit.so.0"]:
        bundle.relink(file)
    licences.write(conda, bundle.names, options.top / "share/doc/gpukit/licences")


if __name__ == "__main__":
    main()
