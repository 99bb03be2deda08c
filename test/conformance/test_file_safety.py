"""Hostile and broken inputs, and outputs that cannot be written."""

import gzip
import os
import resource
import signal
import struct
import subprocess
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from harness import SANITIZED, random, saved
from pictures import encoded
from scipy import io

NOISE = random((60, 70, 3), "uint8")
FORMATS = ["npy", "npz", "mat", "mat73", "png", "jpg", "tif", "webp", "bmp", "tga", "hdr", "pfm", "ppm", "pam", "wav"]


def capped():
    """ASan's shadow memory needs the address space, so there the refusals are tested without the cap."""
    if not SANITIZED:
        resource.setrlimit(resource.RLIMIT_AS, (2**29, 2**29))


def write_noise(gpukit, kind, *options, **settings):
    words = [NOISE.reshape(-1, 3), "--rate", 8000] if kind == "wav" else [NOISE[..., 0] if kind == "csv" else NOISE]
    return gpukit.run("convert", *words, "--format", kind, *options, **settings)


@pytest.mark.parametrize("kind", [*FORMATS, "gif", "rle"])
def test_a_truncated_file_is_an_error(gpukit, kind):
    others = {"gif": encoded(NOISE, "gif"), "rle": encoded(NOISE, "tga", rle=True)}
    content = others[kind] if kind in others else write_noise(gpukit, kind, "-o", "-").stdout
    for share in (0.01, 0.5, 0.97):
        gpukit.refuses(content[: int(share * len(content))], "(truncated|damaged)")


def chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(side, data):
    header = chunk(b"IHDR", struct.pack(">2I5B", side, side, 1, 3, 0, 0, 0)) + chunk(b"PLTE", bytes(3))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", data) + chunk(b"IEND", b"")


def tiff(side, compression):
    tags = {256: side, 257: side, 258: 8, 259: compression, 262: 1, 273: 8, 278: side, 279: 100}
    entries = b"".join(struct.pack("<2H2I", tag, 4, 1, value) for tag, value in tags.items())
    return b"II*\0" + struct.pack("<I100xH", 108, len(tags)) + entries + bytes(4)


def replaced(content, old, new):
    assert content.count(old) == 1
    return content.replace(old, new)


HUGE = 2**31 - 1
PROMISES = {
    "png": png(HUGE, b""),
    "jpeg": replaced(encoded(NOISE, "jpeg"), struct.pack(">B2H", 8, 60, 70), struct.pack(">B2H", 8, 65000, 65000)),
    "gif": encoded(NOISE, "gif").replace(struct.pack("<2H", 70, 60), b"\xff" * 4),
    "bmp": replaced(encoded(NOISE, "bmp"), struct.pack("<2I", 70, 60), struct.pack("<2I", 40000, 40000)),
    "rle": b"BM" + struct.pack("<6I2H6I4x2B", 0, 0, 58, 40, 10**6, 10**6, 1, 8, 1, 0, 0, 0, 1, 0, 0, 1),
    "tga": struct.pack("<3B5x4H6B", 0, 0, 10, 0, 0, 65535, 65535, 24, 0, 255, 1, 2, 3),
    "hdr": b"#?RADIANCE\n\n-Y 100000 +X 100000\n\0\0\0\0",
    "pnm": b"P6 100000 100000 255\n\0\0\0",
    "pam": f"P7\nWIDTH {HUGE}\nHEIGHT {HUGE}\nDEPTH 65535\nMAXVAL 255\nENDHDR\n\0".encode(),
    "tiff": tiff(100000, 8),
    "fax": tiff(1000000, 50000),
    "mat": replaced(saved(io.savemat, {"a": NOISE}), struct.pack("<2I", 60, 70), struct.pack("<2I", 10**5, 10**5)),
    "mat4": struct.pack("<5I", 0, 10**5, 10**5, 0, 2) + b"a\0" + bytes(8),
    "records": replaced(saved(np.save, np.zeros(1, "f4,f4")), b"(1,), }" + b" " * 10, b"(10000000000,), }"),
    "fields": replaced(saved(np.save, np.zeros(0, [("a", "f4", 2)])), b"(2,))]", b"(9,))]").replace(b"(0,)", b"(9,)"),
    "dense": b"%%MatrixMarket matrix array real symmetric\n100000 100000\n1\n",
    "rows": f"%%MatrixMarket matrix coordinate real general\n{HUGE} 1 9\n".encode() + b"1 1 1\n" * 9,
    "npz": saved(np.savez, format="coo", shape=[2**40, 2**40], data=[1], row=[0], col=[0]),
}


@pytest.mark.parametrize("kind", PROMISES)
def test_a_header_that_promises_too_much(gpukit, kind):
    gpukit.refuses(PROMISES[kind], "(truncated|--input-limit|larger than any|at most|may have only)", preexec_fn=capped)


def test_decompression_bombs(gpukit):
    zeros = gzip.compress(b"0\n" * 2**25)
    gpukit.refuses(zeros * 1000, "would decode to", preexec_fn=capped)
    gpukit.refuses(gzip.compress(bytes(2**26)) * 1000, "unknown kind", preexec_fn=capped)
    picture = gpukit.write("bomb.png", png(100000, bytes(2**21)))
    gpukit.fails(1, "info", picture, "-q", saying="bomb.png would decode to", preexec_fn=capped)
    gpukit.fails(1, "info", "/dev/zero", saying="unknown kind", preexec_fn=capped)


@pytest.mark.skipif(SANITIZED, reason="ASan cannot run under a memory cap")
def test_a_true_size_past_the_memory_is_refused_before_unpacking(gpukit):
    header = saved(np.lib.format.write_array_header_1_0, {"descr": "u1", "fortran_order": False, "shape": (600 << 20,)})
    with zipfile.ZipFile(gpukit.folder / "a.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("a.npy", header + bytes(600 << 20))
    gpukit.fails(1, "info", "a.npz", saying="would decode to 600 MiB.*only 512 MiB", preexec_fn=capped)


@pytest.mark.parametrize("kind", ["npz", "png", "tif", "gz", "mat"])
def test_one_option_sets_the_limit(gpukit, kind):
    a = np.zeros((2000, 2000), "uint8")
    make = {
        "npz": lambda: saved(np.savez_compressed, a),
        "png": lambda: encoded(a, "png"),
        "tif": lambda: saved(tifffile.imwrite, a, compression="zlib"),
        "gz": lambda: gzip.compress(saved(np.save, a)),
        "mat": lambda: saved(io.savemat, {"a": a}, do_compression=True),
    }
    gpukit.fails(1, "info", gpukit.write("a", make[kind]()), "--input-limit", "3M", saying="raise --input-limit")
    assert gpukit.json("info", "a", "--input-limit", "4M")["result"]["stored"] == a.size


def test_an_endless_pipe_ends_at_the_limit(gpukit):
    gpukit.fails(1, "info", "-", "--input-limit", "1M", stdin=b"1\n" * 2**20, saying="pipe")


@pytest.mark.parametrize("kind", [*FORMATS, "csv", "raw"])
def test_a_failed_write_leaves_the_old_output(gpukit, kind):
    def small_quota():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))

    alone = gpukit.alone()
    alone.write("old", "precious")
    assert "cannot write old" in write_noise(alone, kind, "-o", "old", code=1, preexec_fn=small_quota).stderr
    assert "No space" in write_noise(alone, kind, "-o", "/dev/full", code=1).stderr
    write_noise(alone, kind, "-o", "/dev/null")
    assert (gpukit.folder / "old").read_text() == "precious"
    assert gpukit.files() == {"old", "in1.npy", "in2.npy", "in3.npy"}


@pytest.mark.parametrize("kind", ["npy", "tif"])
def test_a_closed_pipe_is_an_error(gpukit, kind):
    reading, writing = os.pipe()
    os.close(reading)
    process = gpukit.start("convert", NOISE, "--format", kind, "-o", "-", stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert b"Broken pipe" in process.communicate()[1]
    assert process.returncode == 1
