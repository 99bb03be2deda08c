"""How a result's values become the levels and channels of a picture format."""

import numpy as np
import pytest
import tifffile
from harness import assert_equal, random, wide
from pictures import pixels, written
from PIL import Image
from scipy import ndimage


@pytest.mark.parametrize("dtype, white", [("uint8", 255), ("uint16", 65535)])
def test_a_filtered_picture_keeps_its_depth_and_saturates(gpukit, dtype, white):
    a = random((30, 40), dtype)
    x = ndimage.sobel(wide(a), 1)
    assert_equal(
        written(gpukit, "sobel", a, "--part", "x", "then", "transpose"),
        (x.T + (white + 1) / 2).clip(0, white).astype(dtype),
    )
    sharp = wide(a) - ndimage.laplace(wide(a))
    assert_equal(written(gpukit, "convolve", a, "--kernel", "sharpen"), sharp.clip(0, white).astype(dtype))
    assert gpukit.report["outputs"][0]["clipped"] == ((sharp < 0) | (sharp > white)).sum()


@pytest.mark.parametrize(
    "values, options, levels",
    [
        (np.array([[-1.0, 0, 3]]), [], [0, 64, 255]),
        (np.array([[1.0, np.nan, np.inf, 2]]), [], [0, 0, 255, 255]),
        (np.array([[True, False]]), [], [255, 0]),
        (np.array([[3, 200]]), [], [3, 200]),
        (np.array([[3, 300]]), [], [3, 300]),
        (np.array([[-3, 300]]), [], [0, 255]),
        (np.array([[-1.0, 0.2, 3]]), ["--range", "0,1"], [0, 51, 255]),
        (np.array([[10, 20]], np.uint8), ["--range", "auto"], [0, 255]),
        (np.array([[0.0, 1, 1.4, 3, 99]]), ["--range", "25%,75%"], [0, 0, 51, 255, 255]),
        (np.array([[0.4, 7]]), ["--dtype", "uint8"], [0, 7]),
    ],
)
def test_values_to_levels(gpukit, values, options, levels):
    assert written(gpukit, "convert", values, *options)[0].tolist() == levels


def test_a_shallower_format_maps_full_range_to_full_range(gpukit):
    assert written(gpukit, "convert", np.array([[0, 257 * 7, 65535]], np.uint16), name="p.bmp").tolist() == [
        [0, 7, 255]
    ]


def test_stretching_gets_a_note_and_a_colormap_colours(gpukit):
    assert written(gpukit, "convert", np.array([[0.0, 1]]), "--colormap", "viridis").tolist() == [
        [[68, 1, 84], [253, 231, 37]]
    ]
    assert "stretched" in gpukit.report["notes"][0]


@pytest.mark.parametrize(
    "a, name, saying",
    [
        (random((3, 3), "complex64"), "p.png", "complex"),
        (random(9), "p.png", "H x W"),
        (random((2, 2, 2)), "t.csv", "two axes"),
        (random((2, 2)), "t.xyz", "--format"),
        (random((1, 70000), "uint8"), "p.jpg", "too large"),
        (random((1, 17000), "uint8"), "p.webp", "too large"),
        (random((5, 6, 7)), "p.png", ".tif"),
        (random(9), "s.wav", "--rate"),
    ],
)
def test_what_a_format_cannot_hold(gpukit, a, name, saying):
    gpukit.fails(2, "convert", a, "-o", name, saying=saying)


@pytest.mark.parametrize("name", ["p.jpg", "p.ppm"])
def test_alpha_is_laid_over_white_with_a_note(gpukit, name):
    a = np.full((8, 8, 4), [200, 0, 100, 51], np.uint8)
    over = Image.alpha_composite(Image.new("RGBA", (8, 8), "white"), Image.fromarray(a))
    np.testing.assert_allclose(written(gpukit, "convert", a, name=name), wide(np.asarray(over))[..., :3], atol=1)
    assert "alpha" in gpukit.notes


def test_formats_without_colour_or_greys_say_so(gpukit):
    a = random((9, 11, 3), "uint8")
    grey = np.asarray(Image.fromarray(a).convert("L"))
    np.testing.assert_allclose(written(gpukit, "convert", a, name="p.pgm"), wide(grey), atol=1)
    assert "luma" in gpukit.notes
    assert_equal(written(gpukit, "convert", grey, name="p.pbm"), grey >= 128)
    assert "greys" in gpukit.notes


def test_a_range_leaves_alpha_alone(gpukit):
    Image.fromarray(np.array([[[10, 255], [20, 7]]], np.uint8)).save(gpukit.folder / "p.png")
    assert written(gpukit, "convert", "p.png", "--range", "auto").tolist() == [[[0, 255], [255, 7]]]


def test_floating_formats_keep_a_floating_result(gpukit):
    a = random((30, 40), "uint8")
    expected = ndimage.sobel(a.astype("float32"), 1)
    for name in ("p.tif", "p.pfm"):
        assert_equal(written(gpukit, "sobel", a, "--part", "x", name=name), expected)
    gpukit.run("sobel", a, "--part", "x", "--dtype", "int16", "-o", "p.tif")
    assert_equal(tifffile.imread(gpukit.folder / "p.tif"), expected.astype("int16"))
    gpukit.run("sobel", a, "--threshold", 300, "-o", "p.tif")
    assert np.unique(pixels(gpukit, "p.tif")).tolist() == [0, 255]
