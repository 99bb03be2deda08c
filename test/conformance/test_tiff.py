import numpy as np
import pytest
import tifffile
from harness import DTYPES, assert_equal, corpus_files, random, saved, wide
from pictures import encoded, scene
from PIL import Image


@pytest.mark.parametrize("dtype", DTYPES[1:])
def test_every_type_both_ways(gpukit, dtype):
    a = random((37, 50, 3), dtype)
    for options in ({}, {"byteorder": ">", "bigtiff": True, "compression": "zlib", "tile": (16, 32)}):
        assert_equal(gpukit.read(saved(tifffile.imwrite, a, photometric="rgb", **options)), a)
    gpukit.run("convert", a, "-o", "a.tif")
    assert_equal(tifffile.imread(gpukit.folder / "a.tif"), a)


@pytest.mark.parametrize("layout", [{"rowsperstrip": 7}, {"tile": (64, 48)}])
@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_bands_in_strips_and_tiles_on_several_threads(gpukit, layout, planar):
    a = random((300, 250, 6), "uint16")
    stored = a if planar == "contig" else np.moveaxis(a, 2, 0)
    options = {"photometric": "minisblack", "planarconfig": planar, "compression": "zlib", "predictor": True, **layout}
    assert_equal(gpukit.read(saved(tifffile.imwrite, stored, **options), "--threads", 3), a)
    gpukit.run("convert", "input", "-o", "b.tif")
    assert_equal(tifffile.imread(gpukit.folder / "b.tif", key=0), a)


@pytest.mark.parametrize("bits", [1, 2, 4, 10, 12, 14])
def test_samples_that_do_not_fill_bytes(gpukit, bits):
    a = random((9, 13), "uint16") >> (16 - bits)
    rows = np.packbits((a[..., None] >> np.arange(bits)[::-1] & 1).reshape(9, -1), axis=1)
    tifffile.imwrite(gpukit.folder / "a.tif", rows)
    with tifffile.TiffFile(gpukit.folder / "a.tif", mode="r+") as file:
        file.pages[0].tags["BitsPerSample"].overwrite(bits)
        file.pages[0].tags["ImageWidth"].overwrite(13)
    assert_equal(gpukit.array("convert", "a.tif"), a if bits > 8 else (a * (255 // (2**bits - 1))).astype("uint8"))


@pytest.mark.parametrize(
    "mode, compression",
    [
        ("RGB", "tiff_lzw"),
        ("L", "packbits"),
        ("1", "group4"),
        ("P", "raw"),
        ("CMYK", "raw"),
        ("RGB", "jpeg"),
        ("YCbCr", "jpeg"),
        ("YCbCr", "tiff_lzw"),
    ],
)
def test_what_pillow_saves(gpukit, mode, compression):
    got = gpukit.read(encoded(Image.fromarray(scene(3)).convert(mode), "tiff", compression=compression))
    expected = Image.open(gpukit.folder / "input").convert("L" if mode in "1L" else "RGB")
    np.testing.assert_allclose(got, wide(np.asarray(expected)), rtol=0, atol=mode == "CMYK")


def test_white_at_zero_and_premultiplied_alpha(gpukit):
    a = random((4, 5), "uint16")
    assert_equal(gpukit.read(saved(tifffile.imwrite, a, photometric="miniswhite")), ~a)
    pixel = np.array([[[10, 20, 51, 51]]], np.uint8)
    assert gpukit.read(saved(tifffile.imwrite, pixel, extrasamples=["assocalpha"])).tolist() == [[[50, 100, 255, 51]]]


@pytest.mark.parametrize(
    "options", [{}, {"imagej": True}, {"truncate": True}, {"imagej": True, "truncate": True, "byteorder": ">"}]
)
def test_pages(gpukit, options):
    a = random((5, 12, 9), "uint16")
    assert_equal(gpukit.read(saved(tifffile.imwrite, a, **options), name="s.tif"), a if "imagej" in options else a[0])
    assert ("first of 5" in gpukit.notes) == ("imagej" not in options)
    for part, expected in [("3", a[3]), ("all", a), ("1-3", a[1:4]), ("4,0", a[[4, 0]])]:
        assert_equal(gpukit.array("convert", f"s.tif:{part}"), expected)
        assert not gpukit.notes
    gpukit.fails(2, "info", "s.tif:5", saying="5 page")


@pytest.mark.parametrize("shape", [(5, 12, 9), (2, 6, 7, 3)])
def test_a_stack_is_written_as_pages(gpukit, shape):
    a = random(shape)
    gpukit.run("convert", a, "-o", "s.tif")
    assert_equal(tifffile.imread(gpukit.folder / "s.tif"), a)
    assert_equal(gpukit.array("convert", "s.tif:all"), a)


def test_a_band_that_is_not_alpha(gpukit):
    a = random((4, 5, 4), "uint8")
    tifffile.imwrite(gpukit.folder / "a.tif", a, photometric="rgb", extrasamples=["unspecified"])
    gpukit.json("convert", "a.tif", "-o", "a.png")
    assert_equal(np.asarray(Image.open(gpukit.folder / "a.png")), a[..., :3])
    assert "band 4" in gpukit.notes


def test_a_deep_palette_and_lab(gpukit):
    a, palette = random((4, 5), "uint16"), random((3, 65536), "uint16")
    assert_equal(gpukit.read(saved(tifffile.imwrite, a, photometric="palette", colormap=palette)), palette.T[a])
    assert_equal(gpukit.read(saved(tifffile.imwrite, scene(3), photometric="cielab"), "--stored"), scene(3))


def test_thumbnails_are_no_pages_and_unlike_pages_no_stack(gpukit):
    for kind, name in ((1, "a.tif"), (0, "b.tif")):
        with tifffile.TiffWriter(gpukit.folder / name) as file:
            file.write(scene(1)[:9, :9], subfiletype=kind)
            file.write(scene(1))
    assert_equal(gpukit.array("convert", "a.tif"), scene(1))
    gpukit.fails(2, "info", "b.tif:all", saying="page 0 is 9 x 9")


@corpus_files("images/tiff/*")
def test_real_files(gpukit, path):
    got = gpukit.array("convert", path)
    with tifffile.TiffFile(path) as file:
        page = file.pages[0]
        if page.photometric in (1, 2) and not page.extrasamples:
            pytest.importorskip("imagecodecs")
            assert_equal(got, np.moveaxis(page.asarray(), 0, 2) if page.planarconfig == 2 else page.asarray())
            return
    picture = Image.open(path)
    expected = np.asarray(picture.convert({"1": "L", "RGBA": "RGBA"}.get(picture.mode, "RGB")))
    np.testing.assert_allclose(got, wide(expected), rtol=0, atol=picture.mode in ("RGBA", "CMYK"))
