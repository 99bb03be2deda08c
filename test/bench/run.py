"""Measures gpukit beside its peers, and writes the page of figures.

Needs a GPU, CuPy, PyTorch, NPP, pyvips-binary, 15 GB of temporary space, and GPUKIT_CORPUS for the photographs.

Usage: run.py PAGE [PART...], where a part is a function of one of the files beside this.
"""

import json
import os
import subprocess
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import photographs
import processes
import texts
from measure import ROOT, Row, report

HERE = Path(__file__).resolve().parent

PAGE = """# Performance

Measured on one {card} (CUDA {cuda}) with {cores} CPU cores, at commit `{commit}`, by `make bench`,
which runs `test/bench/run.py` and writes this page. The peers are {peers}.
They ran in the same run on the same data, and each of gpukit's results is checked before its time counts.
"Result" is the peer's time over gpukit's, unless it says otherwise.

## On the card

Times are on resident data, by the GPU's clock. gpukit's is the median of single runs (`--repeat`). A peer's is the
median for calls made back to back, which hides its launch costs. "copy" is a device-to-device copy of the input, the
ceiling for work that is bound by memory. A CG step is a whole solve, set-up included, over its iterations, on both
sides; CuPy's has no preconditioner to apply.

{resident}

## From file to file

Median wall times of whole processes, under `--backend auto` unless the row says otherwise. Files are in the page cache,
outputs are deleted before each run, and no other process holds the GPU. Where several scripts do the job, the peer is
the fastest of them.

The photograph is one of 5470 x 3646 pixels. JPEG is written at quality 90 with 4:2:0 on both sides, and PNG at each
side's default. In a batch, libvips runs as one process a core, on 64 pictures, and Python's start is not counted; for
one picture it has all cores, and its start is not counted either. gpukit's batches are of 1,000, start included.

{processes}
"""


def table(rows):
    lines = ["| Work | gpukit | Peer | Result | Target |", "|---|---|---|---|---|"]
    for row in rows:
        lines.append("| " + " | ".join([*row[:4], row.target + (" (missed)" if row.met is False else "")]) + " |")
    return "\n".join(lines)


def commit():
    if (ROOT / "COMMIT").exists():
        return (ROOT / "COMMIT").read_text().strip()
    return subprocess.run(
        ["git", "-C", ROOT, "describe", "--always", "--dirty"], capture_output=True, text=True, check=True
    ).stdout.strip()


def shown(rows):
    for row in rows:
        print(" | ".join(map(str, row)), flush=True)
        yield row


def main(page, parts):
    device = report("devinfo")["devices"][0]
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        with subprocess.Popen([sys.executable, HERE / "resident.py", *parts], stdout=subprocess.PIPE) as child:
            resident = list(shown(Row(*json.loads(line)) for line in child.stdout))
        every = processes.PARTS + photographs.PARTS + texts.PARTS
        whole = [row for part in every if not parts or part.__name__ in parts for row in shown(part())]
    cupy = next(d.version for d in metadata.distributions() if d.name.startswith("cupy"))
    peers = f"NumPy {metadata.version('numpy')}, SciPy {metadata.version('scipy')}, CuPy {cupy}"
    peers += f", PyTorch {metadata.version('torch')}"
    peers += f", the toolkit's NPP and libvips {metadata.version('pyvips-binary')}"
    if child.returncode == 0:
        page.write_text(
            PAGE.format(
                card=device["name"],
                cuda=device["cuda_runtime_version"],
                cores=len(os.sched_getaffinity(0)),
                commit=commit(),
                peers=peers,
                resident=table(resident),
                processes=table(whole),
            )
        )
    return child.returncode


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).resolve(), sys.argv[2:]))
