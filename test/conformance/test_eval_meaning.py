"""Names, sample rates and the layout of a spectrum follow their axes through an expression."""

import numpy as np
import pytest
from harness import assert_close, random
from PIL import Image
from scipy.io import wavfile


def test_names_come_from_either_side(gpukit):
    gpukit.write("t.csv", "id,p,q\nk,1,2\nl,3,4\n")
    np.save(gpukit.folder / "w.npy", np.full((2, 2), 2))
    for text in ("t * w", "w * t"):
        done = gpukit.run("eval", text, "w=w.npy", "t=t.csv", "--index", "id", "-o", "-", "--format", "csv")
        assert done.stdout == b"id,p,q\nk,2,4\nl,6,8\n"


def test_columns_may_be_reordered_by_hand(gpukit):
    gpukit.write("a.csv", "p,q\n1,2\n3,4\n")
    gpukit.write("b.csv", "q,p\n2,1\n4,3\n")
    assert gpukit.array("eval", "max(abs(a - b[:, ::-1]))", "a=a.csv", "b=b.csv") == 0


@pytest.mark.parametrize(("text", "rate"), [("x[1:]", 8000), ("mean(x, axis=1)", 8000), ("x[::-2, 0]", 4000)])
def test_a_sound_keeps_its_rate(gpukit, text, rate):
    wavfile.write(gpukit.folder / "a.wav", 8000, random((9, 2)) / 10)
    gpukit.run("eval", text, "a.wav", "-o", "b.wav")
    assert wavfile.read(gpukit.folder / "b.wav")[0] == rate


def test_a_cut_sound_is_still_transformed_along_time(gpukit):
    x = random((9, 2))
    wavfile.write(gpukit.folder / "a.wav", 8000, x)
    assert_close(gpukit.array("eval", "x[1:]", "a.wav", "then", "fft"), np.fft.fft(x[1:], axis=0))


@pytest.mark.parametrize("between", ["slice :,0", "eval mean(abs(x),axis=1)", "eval x.T[0]"])
@pytest.mark.parametrize(
    ("option", "expected"), [("--real", np.fft.rfftfreq(8)), ("--shift", np.fft.fftshift(np.fft.fftfreq(8)))]
)
def test_frequencies_of_one_channel(gpukit, between, option, expected):
    words = f"--axes 0 {option} then {between} then eval fftfreq(0)".split()
    assert gpukit.array("fft", random((8, 2)), *words).tolist() == expected.tolist()


def test_frequencies_follow_the_spectrum_wherever_it_stands(gpukit):
    np.save(gpukit.folder / "w.npy", np.ones(8))
    got = gpukit.array("fft", random(8), "--shift", "then", "eval", "w * fftfreq(0)", "w=w.npy", "f=_")
    assert got.tolist() == np.fft.fftshift(np.fft.fftfreq(8)).tolist()


def test_a_mask_does_not_hide_the_spectrum(gpukit):
    Image.fromarray(np.ones((4, 3), "uint8")).save(gpukit.folder / "mask.png")
    a = random((4, 5))
    words = ["--real", "then", "eval", "m * x", "m=mask.png", "then", "fft", "--real", "--inverse"]
    assert_close(gpukit.array("fft", a, *words), a)


@pytest.mark.parametrize("text", ["g * a", "std(b, axis=0, keepdims=True) / std(a, axis=0, keepdims=True) * a"])
def test_a_gain_does_not_hide_the_rate(gpukit, text):
    gpukit.write("g.csv", "gain\n0.5\n1\n0.25\n")
    for name, rate, length in (("a", 8000, 3), ("b", 16000, 5)):
        wavfile.write(gpukit.folder / f"{name}.wav", rate, random(length) / 10)
    gpukit.run("eval", text, "g=g.csv", "b=b.wav", "a=a.wav", "-o", "c.wav")
    assert wavfile.read(gpukit.folder / "c.wav")[0] == 8000
