import struct

import numpy as np
import pytest
from harness import assert_equal, corpus_files, random, wide
from pictures import BETWEEN_LCMS_VERSIONS, encoded, in_srgb, pixels, scene, written
from PIL import Image, ImageCms, ImageOps

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
LOSSLESS = {"png": "1234", "bmp": "134", "tga": "1234", "tif": "1234", "webp": "34", "pnm": "13"}


@pytest.mark.parametrize("kind, channels", [(kind, int(c)) for kind, counts in LOSSLESS.items() for c in counts])
def test_lossless_formats(gpukit, kind, channels):
    a = np.squeeze(random((23, 37, channels), "uint8"))
    assert_equal(written(gpukit, "convert", a, name=f"p.{kind}"), a)
    assert_equal(gpukit.array("convert", f"p.{kind}"), a)
    assert gpukit.run("convert", a, "-o", "-", "--format", kind).stdout == (gpukit.folder / f"p.{kind}").read_bytes()


@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("shape", [(23, 37), (1, 1), (700, 411), (2, 150001)])
def test_png_of_any_depth_and_number_of_bands(gpukit, channels, dtype, shape):
    codecs = pytest.importorskip("imagecodecs")
    a = random(shape if channels == 1 else (*shape, channels), dtype)
    a[:, 5:20] = 7
    gpukit.run("convert", a, "-o", "p.png", "--threads", 3)
    assert_equal(codecs.png_decode((gpukit.folder / "p.png").read_bytes()), a)
    assert_equal(gpukit.array("convert", "p.png"), a)


@pytest.mark.parametrize("channels", [1, 3])
def test_jpeg_is_what_pillow_would_write(gpukit, channels):
    Image.fromarray(scene(channels)).save(gpukit.folder / "p.jpg", quality=70)
    assert_equal(gpukit.array("convert", "p.jpg"), pixels(gpukit, "p.jpg"))
    assert_equal(written(gpukit, "convert", scene(channels), "--quality", 70, name="q.jpg"), pixels(gpukit, "p.jpg"))


@pytest.mark.parametrize(
    "kind, mode, options",
    [
        ("jpeg", "RGB", {"progressive": True}),
        ("jpeg", "CMYK", {}),
        ("webp", "RGB", {"quality": 60}),
        ("webp", "RGBA", {"quality": 60}),
        ("gif", "P", {}),
        ("gif", "P", {"interlace": False, "optimize": False, "transparency": 100}),
        ("png", "1", {}),
        ("bmp", "1", {}),
        ("bmp", "P", {}),
        ("ppm", "1", {}),
        *[("tga", mode, {"rle": True}) for mode in ("L", "LA", "P", "RGB", "RGBA")],
        ("tga", "RGB", {"orientation": 1}),
    ],
    ids=str,
)
def test_what_pillow_saves(gpukit, kind, mode, options):
    got = gpukit.read(encoded(Image.fromarray(scene(4 if "A" in mode else 3) & 0xF0).convert(mode), kind, **options))
    shown = "RGBA" if "transparency" in options else {"P": "RGB", "CMYK": "RGB", "1": "L"}.get(mode, mode)
    expected = np.asarray(Image.open(gpukit.folder / "input").convert(shown))
    np.testing.assert_allclose(got, wide(expected), rtol=0, atol=mode == "CMYK")


def test_webp_is_lossy_when_asked(gpukit):
    assert 0 < np.abs(written(gpukit, "convert", scene(3), "--quality", 95, name="p.webp") - wide(scene(3))).mean() < 4


@pytest.mark.parametrize("kind", ["gif", "webp", "png"])
def test_an_animation_gives_its_first_frame(gpukit, kind):
    first, second = (Image.fromarray(scene(3) & mask) for mask in (0xC0, 0x80))
    got = gpukit.read(encoded(first, kind, save_all=True, append_images=[second], lossless=True))
    assert_equal(got[..., :3], np.asarray(first))
    assert "first" in gpukit.notes


@pytest.mark.parametrize(
    "content, expected, dtype",
    [
        (b"P1\n# c\n3 1\n1 01", [[0, 255, 0]], "uint8"),
        (b"P2 2 1 15 3 #c\n15", [[51, 255]], "uint8"),
        (b"P3\r\n1 1\r\n1000\r\n0 200 1000\r\n", [[[0, 13107, 65535]]], "uint16"),
        (b"P4\n9 2\n\x80\x80\x00\x00", [[0, *[255] * 7, 0], [255] * 9], "uint8"),
        (b"P5\n2 1\n255\n\n ", [[10, 32]], "uint8"),
        (b"P5\r\n2 1\r\n255\r\n\1\2", [[1, 2]], "uint8"),
        (b"P5\n1 1\n65535\n\1\2", [[258]], "uint16"),
        (b"P7\nWIDTH 1\nHEIGHT 1\nDEPTH 2\nMAXVAL 255\nTUPLTYPE GRAYSCALE_ALPHA\nENDHDR\n\1\2", [[[1, 2]]], "uint8"),
        (b"Pf\n1 2\n1.0\n" + struct.pack(">2f", 1.5, -2), [[-2], [1.5]], "float32"),
        (b"PF\n1 1\n-1\n" + struct.pack("<3f", 1, 2, 3), [[[1, 2, 3]]], "float32"),
        (b"#?RGBE\n\n+Y 2 +X 1\n\x80\x40\x20\x81\0\0\0\0", [[[0, 0, 0]], [[1, 0.5, 0.25]]], "float32"),
        (b"#?RADIANCE\nEXPOSURE=1\n\n-Y 1 +X 3\n\x80\0\0\x82\1\1\1\2", [[[2, 0, 0]] * 3], "float32"),
        (
            struct.pack("<3B5x4H2B2H", 0, 0, 2, 0, 0, 2, 1, 16, 0x10, 31, 31 << 10),
            [[[255, 0, 0], [0, 0, 255]]],
            "uint8",
        ),
        (struct.pack("<3B5x4H6B", 0, 0, 2, 0, 0, 1, 1, 32, 0, 1, 2, 3, 0), [[[3, 2, 1]]], "uint8"),
    ],
    ids=range(14),
)
def test_small_pictures_by_their_specifications(gpukit, content, expected, dtype):
    assert_equal(gpukit.read(content), np.array(expected, dtype))


def test_a_table_that_starts_like_a_portable_map(gpukit):
    assert gpukit.read("P1 P2\n1 2\n").tolist() == [[1, 2]]


def test_sixteen_bits_in_portable_maps(gpukit):
    a = random((5, 7, 4), "uint16")
    for name, picture in (("p.pam", a), ("p.ppm", a[..., :3])):
        gpukit.run("convert", picture, "-o", name)
        assert (gpukit.folder / name).read_bytes().endswith(picture.astype(">u2").tobytes())
        assert_equal(gpukit.array("convert", name), picture)


@pytest.mark.parametrize(
    "bits, codes, rows",
    [
        (8, "0203 0003 010201 00 0000 0002 0201 0102 0001", [[0, 0, 2, 0, 0], [0] * 5, [3, 3, 1, 2, 1]]),
        (4, "0512 0000 0003 3210 0230 0000 0511", [[1] * 5, [3, 2, 1, 3, 0], [1, 2, 1, 2, 1]]),
    ],
)
def test_run_lengths_in_bmp(gpukit, bits, codes, rows):
    header = b"BM" + struct.pack("<6I2H6I", 0, 0, 70, 40, 5, 3, 1, bits, 8 // bits, 0, 0, 0, 4, 0)
    palette = b"".join(bytes([10 * i] * 4) for i in range(4))
    assert_equal(gpukit.read(header + palette + bytes.fromhex(codes)), 10 * np.array(rows, np.uint8))


@pytest.mark.parametrize("width", [5, 300])
def test_hdr_both_ways(gpukit, width):
    codecs = pytest.importorskip("imagecodecs")
    a = np.exp(5 * random((9, width, 3)))
    a[:, 3:200] = a[:, 3:4]
    gpukit.run("convert", a, "-o", "p.hdr")
    seen = codecs.rgbe_decode((gpukit.folder / "p.hdr").read_bytes())
    assert (np.abs(seen - a) <= a.max(axis=2, keepdims=True) / 255).all()
    assert_equal(gpukit.array("convert", "p.hdr"), seen)
    gpukit.json("convert", -a, "-o", "p.hdr")
    assert "clipped" in gpukit.notes


@pytest.mark.parametrize("name", ["p.jpg", "p.png", "p.webp", "p.tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_pictures_stand_upright_once(gpukit, name, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(scene(3)).save(gpukit.folder / name, exif=exif)
    upright = np.asarray(ImageOps.exif_transpose(Image.open(gpukit.folder / name)))
    gpukit.run("convert", name, "-o", "out.png")
    assert_equal(np.asarray(ImageOps.exif_transpose(Image.open(gpukit.folder / "out.png"))), upright)


@pytest.mark.parametrize("kind", ["png", "jpg", "tif", "webp", "bmp"])
def test_profile_and_resolution_survive(gpukit, kind):
    Image.fromarray(scene(3)).save(gpukit.folder / "a.png", icc_profile=PROFILE, dpi=(300, 150))
    gpukit.run(
        "convolve",
        "a.png",
        "--kernel",
        "box:3",
        "then",
        "rotate",
        "--angle",
        180,
        "--dtype",
        "uint8",
        "-o",
        f"b.{kind}",
    )
    gpukit.run("transpose", f"b.{kind}", "-o", "c.png")
    for name, dpi in [("c.png", (150, 300))] + [(f"b.{kind}", (300, 150))] * (kind not in ("webp", "bmp")):
        info = Image.open(gpukit.folder / name).info
        assert info["icc_profile"] == PROFILE
        assert tuple(map(float, info["dpi"])) == pytest.approx(dpi, abs=0.02)
    facts = gpukit.json("info", f"b.{kind}")["result"]
    assert (facts["icc_profile_bytes"], facts["dpi_x"], facts["alpha"]) == (len(PROFILE), 300, False)


def test_a_profile_that_cannot_be_kept(gpukit):
    Image.fromarray(scene(3)).save(gpukit.folder / "a.png", icc_profile=PROFILE)
    gpukit.json("convert", "a.png", "-o", "b.tga")
    assert "ICC" in gpukit.notes
    gpukit.run("sobel", "a.png", "-o", "grey.jpg")
    assert "icc_profile" not in Image.open(gpukit.folder / "grey.jpg").info


def test_content_decides_not_the_name(gpukit):
    assert_equal(gpukit.read(encoded(scene(3), "png"), name="p.csv"), scene(3))


@corpus_files("images/jpeg/*", "images/bmp/*", "images/pngsuite/*", "images/other/*", "images/photos/*")
def test_real_pictures(gpukit, path):
    got = gpukit.array("convert", path)
    if path.suffix in (".png", ".hdr"):  # Pillow cuts 16 bits to 8, and has no HDR
        codecs = pytest.importorskip("imagecodecs")
        expected = (codecs.png_decode if path.suffix == ".png" else codecs.rgbe_decode)(path.read_bytes())
        assert_equal(got, expected)
    elif path.name == "monkey16.ppm":
        assert_equal(got.ravel(), np.frombuffer(path.read_bytes()[-got.nbytes :], ">u2").astype("uint16"))
    else:
        picture = ImageOps.exif_transpose(Image.open(path))
        if picture.mode == "CMYK" and "icc_profile" in picture.info:
            assert np.abs(got - in_srgb(picture)).mean() < BETWEEN_LCMS_VERSIONS
            return
        if picture.mode not in "IF":
            colour = picture.mode not in "1L" and (got.ndim == 3 or path.suffix != ".bmp")
            picture = picture.convert("RGBA" if picture.has_transparency_data else "RGB" if colour else "L")
        inexact = "cmyk" in path.name or path.name.startswith("rgb16")  # both widen or mix, and round in their own way
        assert got.shape == np.shape(picture)
        assert np.abs(got.astype("float32") - np.asarray(picture)).max() <= inexact
