"""A 20-megapixel photograph from file to file, beside libvips."""

import ctypes
import io
import json
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import threading
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from measure import Row, command, duration, peak_memory, ran, remove, report, speed_row, wall_time
from PIL import Image
from processes import warm

JOBS = {
    "sobel": "sobel",
    "convolve": "convolve --kernel 1,2,3;4,5,6;7,8,10 --normalize",
    "rotate": "rotate --angle 30",
    "resize": "resize --fit 1024x1024",
}


def photograph():
    return shutil.copyfile(Path(os.environ["GPUKIT_CORPUS"]) / "images/photos/sunset_pier_20mp.jpg", "p.jpg")


def libvips(job, extension, names, runs):
    many = len(names) > 1
    words = [sys.executable, Path(__file__).with_name("vips.py"), job, extension, str(os.cpu_count() if many else 1)]
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"} | ({"VIPS_CONCURRENCY": "1"} if many else {})
    times = []
    for _ in range(runs):
        remove("peer")
        times.append(
            float(subprocess.run([*words, *names], env=environment, stdout=subprocess.PIPE, check=True).stdout)
        )
    return statistics.median(times)


def libvips_paths(job, extension, names, runs):
    """The seconds of each by its name. The exact one's files are left in peer/."""
    paths = {"libvips, 8-bit": "rough-sobel", "libvips, exact": job} if job == "sobel" else {"libvips": job}
    return {name: libvips(path, extension, names, runs) for name, path in paths.items()}


def require_alike(ours, peers):
    """The same picture, but for the two sides' rounding, filters and placing of a rotated canvas."""
    a, b = Image.open(ours), Image.open(peers)
    assert a.mode == b.mode and np.abs(np.subtract(a.size, b.size)).max() <= 2, (a, b)
    small = [np.asarray(picture.resize((400, 300), Image.Resampling.BOX), float) for picture in (a, b)]
    assert np.abs(small[0] - small[1]).mean() < 1.5, (ours, np.abs(small[0] - small[1]).mean())


def card_memory(words):
    """The most MiB in use on the first GPU while a process runs, and that process's own peak on the host."""
    query = ["nvidia-smi", "-i", "0", "--query-gpu=memory.used", "--format=csv,noheader,nounits", "-lms", "50"]
    with subprocess.Popen(query, stdout=subprocess.PIPE) as watcher:
        seen = [watcher.stdout.readline()]
        reader = threading.Thread(target=lambda: seen.extend(watcher.stdout))
        reader.start()
        host = peak_memory(words)
        watcher.terminate()
        reader.join()
    return max(map(int, seen)), host


def photo_batches():
    remove("in")
    Path("in").mkdir()
    names = [shutil.copyfile(photograph(), f"in/{i:04}.jpg") for i in range(1000)]
    for job, extension, target in (("sobel", "jpg", 10), ("sobel", "png", 10), ("resize", "jpg", 3)):
        peers = libvips_paths(job, extension, names[:64], runs=1 if extension == "png" else 3)
        words = command(f"batch in -q -o out/{{stem}}.{extension} --log log.jsonl -- {JOBS[job]}")
        seconds = wall_time(words, "out", runs=2) / len(names)
        require_alike(f"out/0999.{extension}", f"peer/0000.{extension}")
        log = [json.loads(line) for line in Path("log.jsonl").read_text().splitlines()]
        print(log[500], file=sys.stderr)
        assert [entry["codecs"] for entry in log] == [{"decoded_on_gpu": 1, "encoded_on_gpu": 1}] * len(names)
        work = f"batch of photographs, `{JOBS[job]}` to {extension.upper()}, a picture"
        yield from (speed_row(work, seconds, *peer, target, ran(log[500])) for peer in peers.items())
    remove("out")
    peaks = card_memory(command("batch in -q -o out/{stem}.jpg -- rotate --angle 30"))
    for place, peak in zip(("GPU", "host"), peaks, strict=True):
        work = f"{place} memory, batch of 1,000 photographs, `rotate --angle 30` to JPEG"
        yield Row(work, f"{peak:.0f} MiB", "", "", "under 4 GiB", peak < 4096)
    for folder in ("in", "out"):
        remove(folder)


def hardware_decoding_time(content, height, width, count):
    """Seconds for a batch by nvJPEG's hardware decoder, from the host's memory to RGB on the card."""
    import cupy as cp
    from on_card import device_time

    hardware, interleaved_rgb = 3, 5
    nvjpeg, handle, state = ctypes.CDLL("libnvjpeg.so.13"), ctypes.c_void_p(), ctypes.c_void_p()
    assert nvjpeg.nvjpegCreateEx(hardware, None, None, 0, ctypes.byref(handle)) == 0
    assert nvjpeg.nvjpegJpegStateCreate(handle, ctypes.byref(state)) == 0
    assert nvjpeg.nvjpegDecodeBatchedInitialize(handle, state, count, 1, interleaved_rgb) == 0
    pictures = cp.empty((count, height, width, 3), "uint8")
    targets = (ctypes.c_size_t * 8 * count)(*[(each.data.ptr, 0, 0, 0, 3 * width) for each in pictures])
    files, sizes = (ctypes.c_char_p * count)(*[content] * count), (ctypes.c_size_t * count)(*[len(content)] * count)

    def decode():
        assert nvjpeg.nvjpegDecodeBatched(handle, state, files, sizes, targets, None) == 0

    seconds = device_time(decode, 2)
    assert np.abs(pictures[-1].get() - np.asarray(Image.open(io.BytesIO(content)), "int16")).mean() < 1
    return seconds


def decoding():
    """gpukit's time is the difference between a long and a short batch, which keep one pixel of each picture."""
    for folder, count in (("few", 140), ("many", 1400)):
        Path(folder).mkdir()
        for i in range(count):
            os.link(photograph() if i == 0 else "p.jpg", f"{folder}/{i:04}.jpg")
    with warm() as environment:
        job = "-q --backend gpu --codec gpu --gather out.npy -- slice 9,9"
        few, many = (wall_time(command(f"batch {folder} {job}"), env=environment) for folder in ("few", "many"))
    picture = Image.open("p.jpg")
    assert (np.load("out.npy") == picture.getpixel((9, 9))).all()
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        peer = child.submit(hardware_decoding_time, Path("p.jpg").read_bytes(), *picture.size[::-1], 14).result()
    yield speed_row("decoding 14 photographs, start-up aside", (many - few) / 90, "nvJPEG's hardware decoder", peer, 1)


def one_photograph():
    peers = {}
    for job, extension, backend, target in [
        ("sobel", "png", "auto", 3),
        ("sobel", "jpg", "auto", 1),
        *[(job, "jpg", "cpu", 1) for job in ("convolve", "sobel", "rotate")],
    ]:
        text = f"{JOBS[job]} {photograph()} --backend {backend} -o out.{extension}"
        done = report(text)
        peers[job, extension] = libvips_paths(job, extension, ["p.jpg"], runs=3)
        require_alike(f"out.{extension}", f"peer/p.{extension}")
        work = f"one photograph, `{job}` to {extension.upper()}, `{backend}`"
        seconds = wall_time(command(text), f"out.{extension}")
        yield from (speed_row(work, seconds, *peer, target, ran(done)) for peer in peers[job, extension].items())
        os.replace(f"peer/p.{extension}", f"{job}.{extension}")
    with warm() as environment:
        for (job, extension), paths in peers.items():
            text = f"{JOBS[job]} p.jpg -o out.{extension}"
            done = report(text, environment)
            require_alike(f"out.{extension}", f"{job}.{extension}")
            seconds = wall_time(command(text), f"out.{extension}", runs=7, env=environment)
            work = f"one photograph, `{job}` to {extension.upper()}, under `warm`"
            yield from (speed_row(work, seconds, *peer, 10, ran(done)) for peer in paths.items())


def png_sizes():
    for what, job in (("photograph", "rotate --angle 0"), ("edge map", "sobel")):
        pillow = io.BytesIO()
        for backend in ("gpu", "cpu"):
            done = report(f"{job} {photograph()} --backend {backend} -o out.png")
            assert done["codecs"]["encoded_on_gpu"] == (backend == "gpu")
            if not pillow.tell():
                Image.open("out.png").save(pillow, "png")
            size = Path("out.png").stat().st_size
            ours = f"{size / 1e6:.2f} MB in {duration(done['timing_ms']['write'] / 1e3)}"
            ratio = size / pillow.tell()
            peer = f"Pillow {pillow.tell() / 1e6:.2f} MB"
            yield Row(
                f"PNG of the {what}, by the {backend.upper()}",
                ours,
                peer,
                f"{ratio:.2f}x the size",
                "at most 1.3x",
                ratio <= 1.3,
            )
