"""Inputs that mean different things are refused, also when a bare array, which agrees with anything, comes first."""

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.io import wavfile

BARE = np.ones((2, 2))


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (["concat", BARE, "pq.csv", "qp.csv"], "columns of pq.csv are p, q, but those of qp.csv are q, p"),
        (["stack", BARE, "pq.csv", "qp.csv"], "pq.csv and qp.csv have their columns in different orders"),
        (["stack", "xy.csv", "pq.csv", "qp.csv"], "pq.csv and qp.csv have their columns in different orders"),
        (["eval", "a + b - c", "a=xy.csv", "b=pq.csv", "c=qp.csv"], "columns in different orders"),
    ],
)
def test_columns(gpukit, words, saying):
    for name in ("pq", "qp", "xy"):
        gpukit.write(f"{name}.csv", f"{','.join(name)}\n1.5,2\n3,4\n")
    gpukit.fails(2, *words, saying=saying)


def test_rows(gpukit):
    gpukit.write("kl.csv", "id,p,q\nk,1,1\nl,2,2\n")
    gpukit.write("lk.csv", "id,r,s\nl,1,1\nk,2,2\n")
    words = ["concat", BARE, "kl.csv", BARE, "lk.csv", "--axis", 1, "--index", "id"]
    gpukit.fails(2, *words, saying="kl.csv has the row 'k' where lk.csv has 'l'")


def test_sample_rates(gpukit):
    for name, rate, length in (("slow", 8000, 4), ("fast", 16000, 6), ("other", 16000, 4)):
        wavfile.write(gpukit.folder / f"{name}.wav", rate, np.zeros(length, "float32"))
    saying = "slow.wav has a sample rate of 8000 Hz"
    gpukit.fails(2, "concat", np.zeros(3, "float32"), "slow.wav", "fast.wav", saying=saying)
    gpukit.fails(2, "eval", "a + mean(b) + c", "a=slow.wav", "b=fast.wav", "c=other.wav", saying=saying)


@pytest.mark.parametrize("command", ["stack", "concat", "combine"])
def test_bit_depths(gpukit, command):
    for dtype in ("uint8", "uint16"):
        Image.fromarray(BARE.astype(dtype)).save(gpukit.folder / f"{dtype}.png")
    gpukit.fails(2, command, BARE, "uint8.png", "uint16.png", saying="white is 255 in uint8.png but 65535")


def test_axes(gpukit):
    a = np.ones((2, 2, 5, 6), "uint16")
    for axes in ("TZYX", "ZTYX"):
        tifffile.imwrite(gpukit.folder / f"{axes}.tif", a, ome=True, metadata={"axes": axes})
    gpukit.fails(2, "stack", a, "TZYX.tif", "ZTYX.tif", saying="axes of TZYX.tif are TZYX")
