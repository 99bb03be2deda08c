import json
import re
from fractions import Fraction

import numpy as np
import pytest
from harness import SANITIZED, assert_equal, corpus_files, routes
from PIL import Image, PngImagePlugin

renderers = routes("mandelbrot")
# The nucleus of a copy of the set of period 998, about 6e-16 wide.
NUCLEUS = "-0.74364388703715887077806454349364257504761,0.13182590420531229282109735487476726526299"


def exact_counts(size, centre, zoom, limit, julia=None):
    """By Python's integers, with bits to spare for the square of a pixel."""
    (width, height), zoom = size, Fraction(zoom)
    bits = int(zoom).bit_length() * 2 + 100
    re0, im0 = map(Fraction, centre.split(","))
    counts = np.zeros((height, width), "uint32")
    for row, column in np.ndindex(counts.shape):
        x = int((re0 + Fraction(2 * column - width + 1, 2) * 4 / zoom / height) * 2**bits)
        y = int((im0 - Fraction(2 * row - height + 1, 2) * 4 / zoom / height) * 2**bits)
        (re, im), (a, b) = (
            ((x, y), [int(Fraction(part) * 2**bits) for part in julia.split(",")]) if julia else ((0, 0), (x, y))
        )
        for n in range(1, limit + 1):
            re, im = ((re + im) * (re - im) >> bits) + a, (re * im >> bits - 1) + b
            if re * re + im * im > 4 << 2 * bits:
                counts[row, column] = n
                break
    return counts


def options(size, centre, zoom, limit=None, julia=None):
    more = ["--iterations", limit] * bool(limit) + [f"--julia={julia}"] * bool(julia)
    return ["mandelbrot", "--size", "x".join(map(str, size)), f"--center={centre}", "--zoom", zoom, *more]


def picture(gpukit, *arguments, name="m.png"):
    gpukit.json(*arguments, "-o", name)
    return np.asarray(Image.open(gpukit.folder / name))


VIEWS = {
    "one pixel": ("double", (1, 1), "3,0", "1", 1),
    "whole": ("double", (97, 61), "-0.5,0", "1", 200),
    "three steps": ("double", (33, 17), "-0.5,0", "0.5", 3),
    "valley": ("double", (30, 21), "-0.7453,0.1127", "600", 1001),
    "julia": ("double", (41, 29), "0,0", "1.2", 300, "-0.8,0.156"),
    "spiral": ("perturbation", (11, 9), "-0.743643887037151,0.13182590420533", "1e11", 5000),
    "branch point": ("perturbation", (9, 7), "0,1", "1e100", 1000),
    "tip": ("perturbation", (8, 6), "-2,0", "1e60", 1000),
    "deep tip": ("extended", (3, 3), "-2,0", "1e1100", 2500),
    "just inside the tip": ("perturbation", (5, 3), "-1.999999999999999999999999999999,0", "1e60", 500),
    "on the circle": ("perturbation", (5, 5), "1,0", "1e30", 10),
    "julia's tip": ("perturbation", (8, 6), "2,0", "1e20", 100, "-2,0"),
    "cusp": ("perturbation", (2, 2), "0.25000001,0", "1e16", 40000),
    "neck": ("extended", (1, 2), "-0.75,0.00001", "1e200", 320000),
    "deep julia": ("perturbation", (9, 7), "0,1", "1e50", 1000, "0,1"),
    "julia through zero": ("extended", (8, 6), "0,0", "1e400", 3000, "0,1"),
    "past doubles": ("extended", (7, 5), "0,1", "3e310", 2000),
    "1e1100": ("extended", (6, 5), "0,-1", "1e1100", 4000),
}


@renderers
@pytest.mark.parametrize("view", VIEWS)
def test_counts(gpukit, route, view):
    arithmetic, *view = VIEWS[view]
    got = gpukit.compute(route, *options(*view))
    assert gpukit.report["result"]["arithmetic"] == arithmetic
    assert np.mean(got == exact_counts(*view)) >= (1 if view[3] <= 300 else 0.95)
    assert_equal(got, gpukit.array(*options(*view), "--backend", "cpu", "--threads", 3))


@renderers
@pytest.mark.slow
def test_every_arithmetic_draws_the_same_view(gpukit, route):
    job = options((60, 40), "-0.2,0.7", "5", 300)
    expected = exact_counts((60, 40), "-0.2,0.7", "5", 300)
    for arithmetic in ("float", "double", "perturbation", "extended"):
        assert np.mean(gpukit.compute(route, *job, "--arithmetic", arithmetic) == expected) > 0.97


@renderers
@pytest.mark.slow
def test_skipping_and_ending_early_change_no_count(gpukit, route):
    view = (16, 12), NUCLEUS, "1.5e15", 60000
    got = gpukit.compute(route, *options(*view))
    expected = exact_counts(*view)
    assert 0 < np.mean(expected == 0) < 0.9
    assert_equal(got == 0, expected == 0)
    assert np.mean(got == expected) > 0.8
    assert np.mean(got == gpukit.compute(route, *options(*view), "--skipping", "off")) > 0.8


@renderers
@corpus_files("mandelbrot/*.json")
@pytest.mark.slow
def test_known_locations(gpukit, route, path):
    view = json.loads(path.read_text())
    job = options(view["size"], f"{view['re']},{view['im']}", view["zoom"])
    for limit in (["--iterations", view["iterations"]], []):
        got = gpukit.array(*job, *limit, "--variant", route.variant)
        assert np.mean(got == view["counts"]) >= 0.9
        np.testing.assert_allclose(got, view["counts"], rtol=0.01)


@renderers
def test_a_picture_is_black_inside_and_coloured_outside(gpukit, route):
    view = (90, 60), "-0.5,0", "1", 100
    job = [*options(*view), "--variant", route.variant, "--verify"]
    plain = picture(gpukit, *job, "--samples", 1, "--arithmetic", "double")
    assert_equal(plain.any(axis=2), exact_counts(*view) > 0)
    assert len(np.unique(plain.reshape(-1, 3), axis=0)) > 100
    assert np.ptp(picture(gpukit, *job, "--samples", 3, "--palette", "grey"), axis=2).max() == 0
    assert gpukit.report["result"]["arithmetic"] == "float"


@renderers
def test_a_deep_picture_uses_its_palette_and_is_the_same_everywhere(gpukit, route):
    job = options((80, 60), "0,1", "1e700")
    got = picture(gpukit, *job, "--variant", route.variant).astype(int)
    assert got.any(axis=2).all()
    assert len(np.unique(got.reshape(-1, 3), axis=0)) > 300
    assert np.abs(got - picture(gpukit, *job, "--backend", "cpu")).mean() < 0.05


def test_a_picture_is_rendered_again_from_itself(gpukit):
    first = picture(gpukit, *options((40, 30), "0,1", "1e40", julia="0,1"), "--palette", "fire", name="first.png")
    assert_equal(picture(gpukit, "mandelbrot", "--location", "first.png"), first)
    assert picture(gpukit, "mandelbrot", "--size", "8x6", "--location", "first.png").shape == (6, 8, 3)
    assert Image.open(gpukit.folder / "first.png").text["gpukit mandelbrot"] == STORED


def test_a_view_that_an_editor_has_compressed(gpukit):
    text = PngImagePlugin.PngInfo()
    text.add_text("gpukit mandelbrot", STORED, zip=True)
    Image.new("L", (1, 1)).save(gpukit.folder / "edited.png", pnginfo=text)
    plain = picture(gpukit, "mandelbrot", "--location", gpukit.write("view", STORED))
    assert_equal(picture(gpukit, "mandelbrot", "--location", "edited.png"), plain)


def test_what_a_chain_gets(gpukit):
    job = options((24, 16), "-0.5,0", "1", 200)
    colours, counts = picture(gpukit, *job), gpukit.array(*job)
    assert_equal(picture(gpukit, *job, "then", "transpose"), colours.swapaxes(0, 1))
    assert_equal(gpukit.array(*job, "--palette", "ocean", "then", "transpose"), colours.swapaxes(0, 1))
    assert_equal(gpukit.array(*job, "then", "transpose"), counts.T)
    assert_equal(picture(gpukit, *job, "then", "eval", "uint8(x)"), counts.astype("uint8"))
    gpukit.fails(2, *job, "--dtype", "uint16", "-o", "x.png", saying="8 bits")


def test_views_that_are_not_what_was_meant_get_a_note(gpukit):
    for text, more, saying in [
        (KFR + "RotateAngle: 45\n", [], "rotates"),
        (TOML + "[transform]\nstretch_amount = 2\n", [], "stretches"),
        (KFR, ["--iterations", 5], "raise --iterations"),
        (KFR, ["--frames", 2, "--zoom-to", 600], "all frames are alike"),
        (KFR + "RotateAngle: 0\nSeedR: 0\n", [], "^$"),
    ]:
        job = ["mandelbrot", "--size", "8x6", "--location", gpukit.write("view", text), *more]
        assert re.search(saying, gpukit.run(*job, "-o", "f{index}.png" if "--frames" in more else "f.png").stderr)


def test_a_slow_zoom_does_not_flicker(gpukit):
    """The mean level may drift, but not jump to and fro."""
    job = [*options((160, 90), "-0.743643887037151,0.131825904205330", "3"), "--samples", 1, "--shading", "off"]
    raw = gpukit.run(*job, "--frames", 20, "--zoom-to", "3.75", "-o", "-", "--format", "raw").stdout
    means = np.frombuffer(raw, "uint8").reshape(20, -1).mean(axis=1)
    assert np.abs(np.diff(means, 2)).mean() < 0.6


STORED = """Re: 0
Im: 1
Zoom: 1e40
gpukit.Size: 40x30
gpukit.Palette: fire
gpukit.Samples: 2
gpukit.Shading: on
gpukit.Julia: 0,1
"""
KFR = "Re: -.7453\nIm: +0.1127\nZoom: 6.0E002\nIterations: 300\nColors: 1,2,3,\nPower: 2\n"
TOML = 'location.real = """\\\n-0.74\\\n53\\\n"""\n'
TOML += 'location.imag = "0.1127"\nlocation.zoom = "6e2"\n[bailout]\niterations = 300\n'


@pytest.mark.parametrize("text", [KFR, TOML])
@pytest.mark.parametrize(("mark", "end"), [("", "\n"), ("\ufeff", "\r\n"), ("\n", "\r")])
def test_location_files(gpukit, text, mark, end):
    got = gpukit.array(
        "mandelbrot", "--location", gpukit.write("view", mark + text.replace("\n", end)), "--size", "9x7"
    )
    assert_equal(got, exact_counts((9, 7), "-0.7453,0.1127", "600", 300))


@pytest.mark.parametrize(
    ("content", "saying"),
    [
        (KFR.replace("Power: 2", "Power: 3"), "another fractal"),
        (TOML + "[[formula]]\nabs_x = true\n", "another fractal"),
        (TOML + '[[formula]]\nopcodes = "absx absy sqr add"\n', "another fractal"),
        (KFR + "UseHybridFormula: 1\n", "another fractal"),
        (KFR + "SeedR: 0\nSeedI: 0.3\n", "another fractal"),
        (KFR.replace("300", "10100100100"), "too large.*--iterations"),
        (b"\xff\xd8\xff\xe0\0\x10JFIF", "only a PNG"),
        (KFR.replace("-.7453", "-0,7453"), "not a decimal number"),
        (KFR.replace("Zoom", "Boom"), "must give"),
        (KFR + "Re: 0\n", "twice"),
        ("location.real = 0.5\n", "in quotes"),
        ("a view", "line 1"),
        ("\u0490", "line 1"),
        (KFR.encode("utf-16"), "UTF-8"),
    ],
)
def test_files_that_are_no_location(gpukit, content, saying):
    gpukit.fails(1, "mandelbrot", "--location", gpukit.write("view", content), saying=f"view .*{saying}")


@renderers
def test_frames(gpukit, route):
    job = [*options((24, 16), "0,1", "1"), "--variant", route.variant, "--frames", 3, "--zoom-to", "1e600", "-o"]
    gpukit.run(*job, "f{index}.png")
    frames = np.stack([Image.open(gpukit.folder / f"f000{i}.png") for i in range(3)])
    assert gpukit.run(*job, "-", "--format", "raw").stdout == frames.tobytes()
    for frame, zoom in zip(frames, ("1", "1e300", "1e600"), strict=True):
        assert_equal(frame, picture(gpukit, *options((24, 16), "0,1", zoom), "--variant", route.variant))
    gpukit.fails(2, *job, "one.png", saying="numbered files")


@renderers
@pytest.mark.slow
@pytest.mark.skipif(SANITIZED, reason="too slow")
def test_a_poster_is_written_in_bands(gpukit, route, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", None)
    job = [*options((9500, 9500), "-0.5,0", "1", 12), "--samples", 1, "--variant", route.variant]
    banded = picture(gpukit, *job)
    assert gpukit.report["pieces"] > 1
    assert_equal(banded, picture(gpukit, *job, name="whole.ppm"))


@pytest.mark.parametrize(
    "option, saying",
    [
        ("--zoom=0", "positive"),
        ("--zoom=-1e400", "positive"),
        ("--zoom=inf", "decimal number"),
        ("--zoom=1e999999", "limit"),
        ("--zoom=1e20 --arithmetic=double", "cannot tell"),
        ("--zoom=1e20 --iterations=4000000000", "at most"),
        ("--center=1", "point"),
        ("--center=0.1.2,0", "decimal number"),
        ("--center=1e999,0", "far outside"),
        ("--julia=2,2", "farther"),
        ("--size=5", "size"),
        ("--frames=3", "together"),
    ],
)
def test_views_that_cannot_be_drawn(gpukit, option, saying):
    gpukit.fails(2, "mandelbrot", *option.split(), saying=saying)


def test_a_short_centre_earns_a_warning(gpukit):
    gpukit.array(*options((2, 2), "0.30001,0.5", "1e30", 50))
    assert "5 decimal places" in gpukit.notes
    gpukit.array(*options((2, 2), NUCLEUS, "1e30", 50))
    assert not gpukit.notes
