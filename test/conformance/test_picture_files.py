import numpy as np
import pytest
from harness import assert_equal, corpus_files, random, wide
from PIL import Image, ImageOps
from scipy import ndimage


def pixels(gpukit, name):
    return np.asarray(Image.open(gpukit.folder / name))


def written(gpukit, *arguments, name="out.png"):
    gpukit.json(*arguments, "-o", name)
    return pixels(gpukit, name)


def scene(channels):
    a = ndimage.gaussian_filter(wide(random((45, 62, channels), "uint8")), 3, axes=(0, 1))
    return np.squeeze(((a - a.min()) / np.ptp(a) * 255).astype("uint8"))


@pytest.mark.parametrize(
    "name, channels", [("p.png", 1), ("p.png", 2), ("p.png", 3), ("p.png", 4), ("p.bmp", 1), ("p.bmp", 3), ("p.bmp", 4)]
)
def test_lossless_formats(gpukit, name, channels):
    a = np.squeeze(random((23, 37, channels), "uint8"))
    assert_equal(written(gpukit, "convert", a, name=name), a)
    assert_equal(gpukit.array("convert", name), a)


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
def test_sixteen_bits_survive(gpukit, channels):
    a = np.squeeze(random((23, 37, channels), "uint16"))
    seen = written(gpukit, "convert", a)
    assert_equal(gpukit.array("convert", "out.png"), a)
    if channels != 2:
        assert_equal(
            seen, a if channels == 1 else (a >> 8).astype("uint8")
        )  # Pillow keeps only the high byte of colour


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_what_pillow_would_write(gpukit, channels):
    Image.fromarray(scene(channels)).save(gpukit.folder / "p.jpg", quality=70)
    assert_equal(gpukit.array("convert", "p.jpg"), pixels(gpukit, "p.jpg"))
    assert_equal(written(gpukit, "convert", scene(channels), "--quality", 70, name="q.jpg"), pixels(gpukit, "p.jpg"))


def test_alpha_in_jpeg_gets_a_note(gpukit):
    assert written(gpukit, "convert", np.zeros((8, 8, 4), np.uint8), name="q.jpg").min() == 255
    assert "alpha" in gpukit.report["notes"][0]


@pytest.mark.parametrize("name", ["p.jpg", "p.png"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_stand_upright(gpukit, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(scene(3)).save(gpukit.folder / name, exif=exif)
    assert_equal(gpukit.array("convert", name), np.asarray(ImageOps.exif_transpose(Image.open(gpukit.folder / name))))


@pytest.mark.parametrize("name", ["p.png", "p.jpg", "p.bmp"])
@pytest.mark.parametrize("share", [0.02, 0.5, 0.95])
def test_a_truncated_picture_is_an_error(gpukit, name, share):
    path = gpukit.folder / name
    Image.fromarray(random((60, 60, 3), "uint8")).save(path)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    gpukit.fails(1, "sobel", name, "-o", "out.png", saying=name)
    assert gpukit.files() == {name}


def test_content_decides_not_the_name(gpukit):
    Image.fromarray(scene(3)).save(gpukit.folder / "p.csv", format="png")
    assert_equal(gpukit.array("convert", "p.csv"), scene(3))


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
    ],
)
def test_what_a_format_cannot_hold(gpukit, a, name, saying):
    gpukit.fails(2, "convert", a, "-o", name, saying=saying)


@corpus_files("images/jpeg/*.jpg", "images/bmp/*.bmp", "images/pngsuite/*.png")
def test_real_pictures(gpukit, path):
    if path.name == "pal8rle.bmp":
        gpukit.fails(1, "info", path, saying="compressed BMP")
        return
    got = gpukit.array("convert", path)
    picture = ImageOps.exif_transpose(Image.open(path))
    channels = 1 if got.ndim == 2 else got.shape[2]
    if picture.mode.startswith("I"):
        assert_equal(got if channels == 1 else got[..., 0], np.asarray(picture).astype("uint16"))
        return
    if "transparency" in picture.info and picture.mode != "P":  # Pillow mistakes a transparent colour's depth
        assert channels in (2, 4)
        got, channels = np.squeeze(got[..., :-1]), channels - 1
        del picture.info["transparency"]
    expected = np.asarray(picture.convert(["L", "LA", "RGB", "RGBA"][channels - 1]))
    inexact = picture.mode == "CMYK" or path.name.startswith("rgb16")  # both widen or mix, and round in their own way
    np.testing.assert_allclose(
        got >> 8 if got.dtype == "uint16" else got, wide(expected), rtol=0, atol=1 if inexact else 0
    )
