"""Inputs that mean different things are refused, wherever they meet. A bare array agrees with anything, and must not
hide a clash between two others."""

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from PIL import Image
from scipy.io import wavfile

BARE = np.ones((2, 2))


def gather(gpukit, inputs, stage):
    """The message of a batch that must fail and write nothing."""
    done = gpukit.run("batch", *inputs.split(), "--gather", "all.npy", "--", *stage.split(), code=1)
    assert "all.npy" not in gpukit.files()
    return done.stderr


def save_stack(gpukit, name, spacing, unit):
    sizes = {f"PhysicalSize{axis}{key}": value for axis in "ZYX" for key, value in (("", spacing), ("Unit", unit))}
    stack = np.pad(np.ones((3, 3, 3), "uint8"), 1)
    tifffile.imwrite(gpukit.folder / name, stack, ome=True, metadata={"axes": "ZYX", **sizes})


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        (["concat", BARE, "pq.csv", "qp.csv"], "columns of pq.csv are p, q, but those of qp.csv are q, p"),
        (["stack", BARE, "pq.csv", "qp.csv"], "pq.csv and qp.csv have their columns in different orders"),
        (["stack", "xy.csv", "pq.csv", "qp.csv"], "pq.csv and qp.csv have their columns in different orders"),
        (["eval", "a + b - c", "a=xy.csv", "b=pq.csv", "c=qp.csv"], "columns in different orders"),
        (["eval", "a - mean(b, axis=0)", "a=pq.csv", "b=qp.csv"], "a and b have their columns in different orders"),
        (["eval", "max(abs(a[1:] - b[1:]))", "a=pq.csv", "b=qp.csv"], "a and b have their columns in different"),
        (["select", "a > b", "a=pq.csv", "b=qp.csv"], "columns in different orders"),
        (["combine", "pq.csv", "qp.csv"], "columns in different orders"),
        (["matmul", "pq.csv", "qp.csv", "--tb"], "columns in different orders"),
    ],
)
def test_columns(gpukit, words, saying):
    for name in ("pq", "qp", "xy"):
        gpukit.write(f"{name}.csv", f"{','.join(name)}\n1.5,2\n3,4\n")
    assert saying in gpukit.run(*words, code=2).stderr


def test_rows(gpukit):
    gpukit.write("kl.csv", "id,p,q\nk,1,1\nl,2,2\n")
    gpukit.write("lk.csv", "id,r,s\nl,1,1\nk,2,2\n")
    words = ["concat", BARE, "kl.csv", BARE, "lk.csv", "--axis", 1, "--index", "id"]
    gpukit.fails(2, *words, saying="kl.csv has the row 'k' where lk.csv has 'l'")
    for words in (["combine"], ["sparse-solve"], ["matmul", "--ta"]):
        gpukit.fails(2, *words, "kl.csv", "lk.csv", "--index", "id", saying="kl.csv has the row 'k' where")
    assert gpukit.array("matmul", "kl.csv", "lk.csv", "--index", "id").tolist() == [[3, 3], [6, 6]]


@pytest.mark.parametrize("first", ["eval x*2", "scan", "threshold --value 2"])
def test_dropped_rows_are_remembered(gpukit, first):
    gpukit.write("a.csv", "p,q\n1,NA\n2,5\n3,4\n")
    gpukit.write("b.csv", "r,s\n1,2\n2,NA\n3,3\n")
    words = [*first.split(), "a.csv", "--missing", "drop", "-q", "then", "solve", "_", "b.csv"]
    gpukit.fails(2, *words, saying="left different rows out")


def test_sample_rates(gpukit):
    for name, rate, length in (("slow", 8000, 4), ("fast", 16000, 6), ("other", 16000, 4)):
        wavfile.write(gpukit.folder / f"{name}.wav", rate, np.zeros(length, "float32"))
    saying = "slow.wav has a sample rate of 8000 Hz"
    gpukit.fails(2, "concat", np.zeros(3, "float32"), "slow.wav", "fast.wav", saying=saying)
    gpukit.fails(2, "eval", "a + mean(b) + c", "a=slow.wav", "b=fast.wav", "c=other.wav", saying=saying)
    assert "a has a sample rate of 8000" in gpukit.run("eval", "a + b[:4]", "a=slow.wav", "b=fast.wav", code=2).stderr
    assert "sample rate of" in gather(gpukit, "slow.wav other.wav", "convert")


@pytest.mark.parametrize("command", ["stack", "concat", "combine"])
def test_bit_depths(gpukit, command):
    for dtype in ("uint8", "uint16"):
        Image.fromarray(BARE.astype(dtype)).save(gpukit.folder / f"{dtype}.png")
    gpukit.fails(2, command, BARE, "uint8.png", "uint16.png", saying="white is 255 in uint8.png but 65535")
    assert "white is" in gather(gpukit, "uint8.png uint16.png", "convolve --kernel box:3")


def test_axes(gpukit):
    a = np.ones((2, 2, 5, 6), "uint16")
    for axes in ("TZYX", "ZTYX"):
        tifffile.imwrite(gpukit.folder / f"{axes}.tif", a, ome=True, metadata={"axes": axes})
    gpukit.fails(2, "stack", a, "TZYX.tif", "ZTYX.tif", saying="axes of TZYX.tif are TZYX")
    assert "axes of a are TZYX" in gpukit.run("eval", "max(a - b)", "a=TZYX.tif", "b=ZTYX.tif", code=2).stderr


def test_spacings(gpukit):
    for name, spacing, unit in (("um", 0.5, "µm"), ("nm", 500, "nm"), ("wide", 2, "µm")):
        save_stack(gpukit, f"{name}.tif", spacing, unit)
    assert "is measured in" in gather(gpukit, "um.tif nm.tif", "measure")
    both = ["batch", "um.tif", "nm.tif", "--spacing", "0.5,0.5,0.5um", "--gather", "all.csv", "--", "measure"]
    gpukit.run(*both)
    assert np.genfromtxt(gpukit.folder / "all.csv", delimiter=",", names=True)["volume"].tolist() == [27 / 8] * 2
    for command in ("measure", "overlay"):
        gpukit.fails(2, command, "um.tif", "wide.tif", saying="spacing of um.tif is 0.25 times that of wide.tif")
    assert gpukit.array("measure", "um.tif", "wide.tif", "--spacing", "2,2,2um")["volume"] == 27 * 8
    assert gpukit.array("measure", "um.tif", "nm.tif")["volume"] == 27 / 8

    def spacing_after(*words):
        gpukit.run(*words)
        with tifffile.TiffFile(gpukit.folder / "o.ome.tif") as file:
            return tifffile.xml2dict(file.ome_metadata)["OME"]["Image"]["Pixels"].get("PhysicalSizeX")

    assert spacing_after("combine", "um.tif", "nm.tif", "-o", "o.ome.tif") == 0.5
    assert spacing_after("batch", "um.tif", "nm.tif", "--gather", "o.ome.tif", "--", "convert") == 0.5
    assert spacing_after("batch", "um.tif", "wide.tif", "--gather", "o.ome.tif", "--", "convert") is None


def test_units_of_values(gpukit):
    for unit in ("Jy", "mJy"):
        fits.writeto(gpukit.folder / f"{unit}.fits", BARE, fits.Header({"BUNIT": unit}))
    gpukit.fails(2, "combine", "Jy.fits", "mJy.fits", saying="Jy.fits are in 'Jy', but those of mJy.fits are in 'mJy'")
    for command in ("stack", "concat"):
        for other, unit in (("Jy.fits", "Jy"), ("mJy.fits", None)):
            gpukit.run(command, "Jy.fits", other, "-o", "o.fits")
            assert fits.getheader(gpukit.folder / "o.fits").get("BUNIT") == unit


def test_frames_from_different_places_lose_their_wcs_with_a_note(gpukit):
    for i in (1, 2):
        wcs = {"CTYPE1": "RA---TAN", "CTYPE2": "DEC--TAN", "CRVAL1": 10.0 * i, "CRVAL2": 5.0, "CDELT1": 1e-3}
        fits.writeto(gpukit.folder / f"{i}.fits", BARE, fits.Header(wcs))
    assert "the WCS does not hold" in gpukit.run("combine", "1.fits", "2.fits", "-o", "o.fits").stderr
    assert "CRVAL1" not in fits.getheader(gpukit.folder / "o.fits")
