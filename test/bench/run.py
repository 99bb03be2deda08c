"""Measures gpukit beside its peers, and rewrites sections of the page of figures.

Needs a GPU, CuPy, PyTorch, NPP, pyvips-binary, OpenCV, Dask, TensorStore, pyarrow, 35 GB of temporary space, and
GPUKIT_CORPUS for the photographs, and cuDSS and GPUKIT_SYSTEMS for the finite elements.

Usage: run.py PAGE [SECTION...], where a section is the first word of its title. Default: all.
"""

import importlib
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import metadata
from pathlib import Path

from chart import draw
from measure import ROOT, command, report

INTRODUCTION = """# Performance

`make bench` measures gpukit beside other tools and writes this page. Both sides run in the same run on the same data,
a fixed number of times, and gpukit's result is checked before its time counts. "Result" is the peer's time divided by
gpukit's, so **a figure below 1x is a loss**.

**On the card** means that the data is already in the GPU's memory, and the GPU's clock is used. gpukit's time is the
median of single runs (`--repeat`). A peer's is the median of calls made back to back, which hides its launch costs.
"copy" is a copy of the input within the GPU, the ceiling for work that is bound by memory.

**From file to file** means the median wall time of a whole process, with `--backend auto` unless the row says
otherwise. Files are in the page cache, outputs are deleted before each run, and no other process holds the GPU. Where
several scripts do the job, the peer is the fastest of them. gpukit waits until its output is on the disk, and the
peers do not. Under `warm`, the peer is a Python that is already running and has done the job before.

![Each row's peer's time over gpukit's](performance.svg)
"""

PHOTOGRAPHS = """The photograph has 5470 x 3646 pixels. Both sides write JPEG at quality 90 with 4:2:0, and PNG at their
defaults. libvips's start is never counted. In a batch it has one process a core and 64 pictures, and gpukit has 1,000.
libvips has two paths for `sobel`: the exact one, in floats, matches gpukit's arithmetic, and the 8-bit one is an
approximation (\\|x\\| + \\|y\\|).

"""

SPARSE = """Systems are float64 with a random solution, solved to 1e-8, inspection and set-up included. A CG step is the
difference between 300 and 100 of them, over 200, and must move 176 bytes a row. The jumps are cubes of 8^3 cells,
three in ten of them with a coefficient of 1e6. The flow is a vortex with a cell Peclet number of up to 1, taken upwind.
CuPy's times are of one run.

"""

FRACTALS = """The peer is a CuPy kernel that iterates one pixel a thread until it escapes. The deep views are those of
the corpus, as pictures with all defaults. Skipping is compared at 960 x 540, with one sample a pixel.

"""

# Each title has its method and the functions of the files beside this that make its rows.
SECTIONS = {
    "Dense arrays on the card": (
        "",
        {"dense": "ceiling split_products other_products transforms spectrograms past_two_billion"},
    ),
    "Factorisations on the card": (
        "The values are normal. gpukit's solutions are refined to double precision, and its times include their\n"
        "residual and condition. The peers only factorise and substitute, in the input's type. gpukit's `u` and `vt`\n"
        "are rounded to float32 as they are written, which is not timed.\n\n",
        {"factorisations": "square_systems least_squares tall_svd square_svd"},
    ),
    "Transposes on the card": ("", {"dense": "transposes"}),
    "Lifelike products on the card": (
        "float32 of 8192 x 8192, with a B of normal values. The data are synthetic. An error is the largest of all\n"
        "elements, in 2^-24 of \\|A\\|\\|B\\|.\n\n",
        {"lifelike": "products worst_cases"},
    ),
    "CPU back end": (
        "With `--backend cpu` on resident data, beside the fastest of NumPy, SciPy and OpenCV on as many threads.\n"
        "gpukit, NumPy and OpenCV write into an array that is already there. SciPy allocates one.\n\n",
        {"host": "transforms products pictures"},
    ),
    "Arrays from file to file": ("", {"processes": "small_jobs large_jobs sparse_job"}),
    "Batches and streaming": ("", {"processes": "larger_than_the_limit batches long_batches"}),
    "Larger than memory": (
        "A float32 `.npy` file of 16 GiB, under `--host-memory-limit 1G --memory-limit 1G`. Times are of one run,\n"
        "and the disk's speed bounds them.\n\n",
        {"large": "sixteen_gibibytes"},
    ),
    "Compressed chunks": (
        "A stack of uint16 blobs under photon noise. gpukit reads with `info`, which also takes the\n"
        "statistics. Its peers only read, and are timed without their start. Dask's times are of one run.\n\n",
        {"chunks": "reading blurring large_store"},
    ),
    "Filters on the card": ("", {"filters": "filters rotations"}),
    "Volumes on the card": (
        "The volume is 256 x 1024 x 1024: some 18,000 bright balls under photon noise. The picture is 8192 x 8192,\n"
        "and made of its planes. Both are uint16. Random values are the hardest case for a large median.\n\n",
        {"volumes": "medians erosions objects"},
    ),
    "Counting nuclei from file to file": (
        "`median --size 3`, a Gaussian of sigma 2, `threshold`, `label --min-size 1000` and `measure`, on a TIFF\n"
        "of 1 GiB. CuPy's kernels are cached. SciPy's time is 16 times that for a sixteenth of the stack, without\n"
        "its start.\n\n",
        {"nuclei": "on_the_card on_the_cpu"},
    ),
    "Restoring on the card": (
        "A step of `deconvolve` is the difference between the times of ten and of five, over five. The peer's script\n"
        "keeps the transfer function and wraps round, as `--border wrap` does; `reflect` also pads.\n\n",
        {"restoring": "warps deconvolutions"},
    ),
    "Signals on the card": ("The samples are float32.\n\n", {"signals": "filters resampling spectra long_kernels"}),
    "Recordings from file to file": (
        "The radio samples are a `.cf32` file. The scripts hold all of it in memory, and CuPy's kernels are cached.\n"
        "SciPy's time is of one run.\n\n",
        {"recordings": "radio_beside_scipy radio_beside_cupy long_radio_file long_plot"},
    ),
    "Photographs from file to file": (PHOTOGRAPHS, {"photographs": "photo_batches decoding one_photograph png_sizes"}),
    "Thumbnails of mixed folders": (
        "They fit 256 x 256. Times are of one run. libvips has a process a core, whose start is not counted.\n\n",
        {"thumbnails": "phone_pictures web_pictures other_kinds"},
    ),
    "Sparse systems on the card": (SPARSE, {"systems": "products poisson_cubes hard_systems"}),
    "Finite elements": (
        "The systems are assembled by scikit-fem: the large ones with 400,000 unknowns, and the small with 100,000.\n"
        "Times are of one run. cuDSS's are its analysis, factorisation and solve, with its threaded ordering and no\n"
        "run-time compiling, on resident data and without refinement. gpukit's include its checks and its estimate\n"
        "of the error. A run of `splu` counts as 20 s if it takes longer. The script that assembles the systems is\n"
        "not in this repository.\n\n",
        {"finite_elements": "square_systems tall_systems ten_million on_the_cpu"},
    ),
    "Eigenvalues, components and neighbours": (
        "gpukit computes eigenvalues in double precision, and its peers in the input's type.\n\n",
        {"matrices": "dense_eigenvalues components streamed_components neighbours poisson_eigenvalues vibration_modes"},
    ),
    "Expressions, sorting and scans": (
        "",
        {"elementwise": "fused primitives along_axes", "compiling": "waits on_the_cpu"},
    ),
    "Mandelbrot": (FRACTALS, {"fractals": "plain_views skipping", "processes": "deep_zooms"}),
    "Python": (
        "Times are by the host's clock, until the result can be used. One call before them is not timed.\n\n",
        {"module": "products small_calls"},
    ),
    "Device inspection": (
        "Copies are medians of five turns each, since the host's memory varies.\n\n",
        {"inspection": "start_times", "copies": "properties rates"},
    ),
    "Choice of back end": (
        "`auto` runs beside `--backend cpu` and `gpu`, from `.npy` to `.npy`, on 30 commands at three sizes that its\n"
        "cost model was not fitted to. Times are medians of three runs. A job is listed if `auto` chose another\n"
        "variant than the winner's and took over 20% longer.\n\n",
        {"choices": "cold warmed"},
    ),
    "Verification": ("", {"checks": "verification"}),
    "Text files": ("", {"texts": "matrix_market tables"}),
}


def table(rows):
    lines = ["| Work | gpukit | Peer | Result |", "|---|---|---|---|"]
    return "\n".join(lines + ["| " + " | ".join(row[:4]) + " |" for row in rows])


def commit():
    return subprocess.run(command("--version"), capture_output=True, text=True, check=True).stdout.split()[3]


def setting():
    device = report("devinfo")["devices"][0]
    names = {"numpy": "NumPy", "scipy": "SciPy", "cupy": "CuPy", "torch": "PyTorch", "pyvips-binary": "libvips"}
    versions = {re.sub("-cuda.*", "", d.name): d.version for d in metadata.distributions()}
    peers = ", ".join(f"{shown} {versions[name]}" for name, shown in names.items() if name in versions)
    return (
        f"One {device['name']}, CUDA {device['cuda_runtime_version']}, {len(os.sched_getaffinity(0))} CPU cores, "
        f"commit `{commit()}`.\n{peers}."
    )


def rows_of(module, parts):
    rows = []
    for part in parts.split():
        start = time.monotonic()
        for row in getattr(importlib.import_module(module), part)():
            print(" | ".join(map(str, row)), flush=True)
            rows.append(row)
        print(f"{part} took {time.monotonic() - start:.0f} s", flush=True)
    return rows


def measure(modules):
    """Each module has a process of its own, so that CuPy's context ends with it."""
    for module, parts in modules.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
            yield from child.submit(rows_of, module, parts).result()


def main(page, wanted):
    texts = dict(part.split("\n", 1) for part in page.read_text().split("\n## ")[1:]) if page.exists() else {}
    titles = {title.split()[0].strip(",").lower(): title for title in SECTIONS}
    for title in [titles[word.lower()] for word in wanted or titles]:
        method, modules = SECTIONS[title]
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            texts[title] = f"\n{setting()}\n\n{method}{table(measure(modules))}\n"
            os.chdir(ROOT)
        page.write_text(INTRODUCTION + "".join(f"\n## {each}\n{texts[each]}" for each in SECTIONS if each in texts))
        page.with_suffix(".svg").write_text(draw(page.read_text()))


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
