"""libvips at gpukit's work. Usage: vips.py JOB EXTENSION PROCESSES INPUT...; prints the seconds a picture."""

import multiprocessing
import sys
import time
from pathlib import Path

import pyvips

MASK = [[1, 2, 3], [4, 5, 6], [7, 8, 10]]


def work(job, name, extension):
    pyvips.cache_set_max(0)
    if job in ("resize", "thumbnail"):
        result = pyvips.Image.thumbnail(name, 1024 if job == "resize" else 256)
    else:
        picture = pyvips.Image.new_from_file(name, access="random" if job == "rotate" else "sequential")
        if job == "sobel":
            result = picture.recomb([[0.299, 0.587, 0.114]]).sobel().cast("uchar").copy(interpretation="b-w")
        elif job == "rough-sobel":
            result = picture.recomb([[0.299, 0.587, 0.114]]).cast("uchar").sobel().copy(interpretation="b-w")
        elif job == "convolve":
            result = picture.conv(pyvips.Image.new_from_array(MASK, scale=46), precision="integer")
        else:
            result = picture.rotate(-30)
    options = {"Q": 90, "subsample_mode": "on"} if extension == "jpg" else {}
    result.write_to_file(f"peer/{Path(name).stem}.{extension}", **options)


def main(job, extension, processes, *names):
    Path("peer").mkdir()
    with multiprocessing.get_context("spawn").Pool(int(processes)) as pool:
        pool.map(time.sleep, [0.3] * int(processes), 1)  # so that all have started
        start = time.perf_counter()
        pool.starmap(work, [(job, name, extension) for name in names], 1 + len(names) // 2000)
        print((time.perf_counter() - start) / len(names))


if __name__ == "__main__":
    main(*sys.argv[1:])
