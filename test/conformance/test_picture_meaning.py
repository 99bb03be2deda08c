"""Levels, colours, stacks and scales mean in the output what they meant in the input."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from harness import assert_close, assert_equal, backends, corpus_files, random, saved, wide
from pictures import BETWEEN_LCMS_VERSIONS, encoded, in_srgb, pixels, scene, written
from PIL import Image, ImageCms, PngImagePlugin
from scipy import ndimage

SRGB = ImageCms.createProfile("sRGB")


@backends
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_arithmetic_keeps_black_and_white(gpukit, backend, dtype):
    a = random((30, 40), dtype)
    gpukit.write("a.png", encoded(a, "PNG"))
    for text, values in {"x + 10": wide(a) + 10, "x / 4": a / 4, "x * 1.5": a * 1.5}.items():
        got = written(gpukit, "eval", text, "a.png", "--backend", backend)
        assert_equal(got, np.rint(values).clip(0, np.iinfo(dtype).max).astype(dtype))
        assert not gpukit.notes
    for text, shade in {"x / max(x)": "black", "x * 1000": "white"}.items():
        written(gpukit, "eval", text, "a.png", "--backend", backend)
        assert f"nearly all {shade}" in gpukit.notes and "--range auto" in gpukit.notes


def test_a_matrix_of_colours_keeps_them_too(gpukit):
    gpukit.write("a.png", encoded(scene(3), "PNG"))
    assert_equal(
        written(gpukit, "matmul", "a.png", np.eye(3)[::-1] / 2), np.rint(scene(3)[..., ::-1] / 2).astype("uint8")
    )


def test_white_of_twelve_bits(gpukit):
    pytest.importorskip("imagecodecs")
    a = random((20, 30), "uint16") >> 4
    gpukit.write("a.tif", saved(tifffile.imwrite, a, bitspersample=12))
    gpukit.run("transpose", "a.tif", "-o", "b.tif")
    assert_equal(tifffile.imread(gpukit.folder / "b.tif"), a.T)
    assert_equal(written(gpukit, "transpose", "b.tif", name="c.bmp"), np.rint(a / 4095 * 255).astype("uint8"))
    assert_equal(written(gpukit, "eval", "x + 0", "a.tif"), np.rint(a / 4095 * 65535).astype("uint16"))


@corpus_files("images/jpeg/rocket_cmyk_icc.jpg")
def test_inks_go_through_their_profile(gpukit, path):
    picture = Image.open(path)
    picture.save(gpukit.folder / "a.tif", icc_profile=picture.info["icc_profile"])
    for source in (path, "a.tif"):
        assert np.abs(gpukit.array("convert", source) - in_srgb(picture)).mean() < BETWEEN_LCMS_VERSIONS
        assert_equal(gpukit.array("convert", source, "--stored"), np.asarray(picture))


def test_lab_becomes_srgb(gpukit):
    lab = ImageCms.profileToProfile(Image.fromarray(scene(3)), SRGB, ImageCms.createProfile("LAB"), outputMode="LAB")
    assert np.abs(gpukit.read(encoded(lab, "TIFF")) - wide(scene(3))).mean() < 1.5


def test_gamma_is_carried_or_applied(gpukit):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", struct.pack(">I", 100000))
    gpukit.write("a.png", encoded(scene(3), "PNG", pnginfo=chunks))
    light = scene(3) / 255
    shown = 255 * np.where(light <= 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    assert_equal(written(gpukit, "convert", "a.png"), scene(3))
    assert Image.open(gpukit.folder / "out.png").info["gamma"] == 1
    assert_equal(written(gpukit, "convert", "a.png", name="b.tif"), scene(3))
    assert np.abs(in_srgb(Image.open(gpukit.folder / "b.tif")) - shown).max() < 2
    for source in ("a.png", "b.tif"):
        assert np.abs(written(gpukit, "convert", source, name="c.ppm") - shown).max() < 2
        assert_equal(gpukit.array("convert", source), scene(3))


def test_fit_only_shrinks_and_resolution_follows(gpukit):
    gpukit.write("a.png", encoded(scene(1, (40, 60)), "PNG", dpi=(200, 100)))
    for words, shape, dpi in [
        (["resize", "--fit", "600x600"], (40, 60), (200, 100)),
        (["resize", "--fit", "120x600", "--enlarge"], (80, 120), (400, 200)),
        (["resize", "--size", "15x20"], (20, 15), (50, 50)),
        (["rotate", "--angle", -90], (60, 40), (100, 200)),
        (["rotate", "--angle", 180], (40, 60), (200, 100)),
    ]:
        assert written(gpukit, *words, "a.png").shape == shape
        assert Image.open(gpukit.folder / "out.png").info["dpi"] == pytest.approx(dpi, abs=0.1)


@pytest.mark.parametrize("flavour", ["imagej", "ome"])
@pytest.mark.parametrize(
    "axes, shape", [("TZCYX", (2, 3, 4, 6, 3)), ("TZCYX", (1, 5, 1, 6, 7)), ("TYXS", (2, 6, 7, 3))]
)
def test_a_declared_stack_is_read_whole(gpukit, flavour, axes, shape):
    a = random(shape, "uint8")
    colour = "rgb" if "S" in axes else "minisblack"
    gpukit.write("a.tif", saved(tifffile.imwrite, a, metadata={"axes": axes}, photometric=colour, **{flavour: True}))
    assert_equal(gpukit.array("convert", "a.tif"), a.squeeze())
    assert_equal(gpukit.array("convert", "a.tif:0"), a.reshape(-1, *shape[axes.index("Y") :])[0])
    gpukit.run("convert", "a.tif", "-o", "b.tif")
    with tifffile.TiffFile(gpukit.folder / "b.tif") as file:
        assert file.series[0].axes == "".join(letter for letter, n in zip(axes, shape, strict=True) if n > 1)
        assert_equal(file.asarray(), a.squeeze())


@corpus_files("science/multifile-Z2.ome.tiff", "science/z5_c2.ome.tiff", "science/gray8-3x2-stack.tif")
def test_real_stacks(gpukit, path):
    if "multifile" not in path.name:
        assert_equal(gpukit.array("convert", path), tifffile.imread(path))
        return
    planes = [np.asarray(Image.open(each)) for each in sorted(path.parent.glob("multifile-Z?.ome.tiff"))]
    assert_equal(gpukit.array("convert", path), np.stack(planes))
    gpukit.refuses(path.read_bytes(), "set of files")


def test_a_metamorph_stack(gpukit):
    a = random((3, 6, 7), "uint16")
    depths = [(33628, "I", 2, (0, 0)), (33629, "2I", 3, (1, 1) * 3)]
    content = saved(tifffile.imwrite, a, photometric="minisblack", truncate=True, extratags=depths)
    assert_equal(gpukit.read(content.replace(b'{"shape"', b"Exposure")), a)


@pytest.mark.parametrize("shape", [(2, 3, 6, 7), (2, 6, 7, 3), (2, 3, 2, 6, 7)])
def test_many_axes_go_to_pages(gpukit, shape):
    a = random(shape)
    gpukit.run("convert", a, "-o", "a.tif")
    with tifffile.TiffFile(gpukit.folder / "a.tif") as file:
        assert file.pages[0].shape[:2] == (6, 7)
        assert_equal(file.asarray(), a)
    assert_equal(gpukit.array("convert", "a.tif:all"), a)


def test_three_axes_must_say_what_they_are(gpukit):
    a = random((9, 10, 11))
    for words in (["convolve", "--kernel", "box:3"], ["rotate", "--angle", 5], ["resize", "--scale", 2], ["sobel"]):
        gpukit.fails(2, *words, a, saying="--dims.*--axes")
    for dims, size in {"ZYX": 3, "YXC": (3, 3, 1), "TYX": (1, 3, 3)}.items():
        got = gpukit.array("convolve", a, "--kernel", "box:3", "--dims", dims)
        assert_close(got, ndimage.uniform_filter(wide(a), size))


@pytest.mark.parametrize("dtype, read_as", [("uint8", "float32"), ("int32", "float64"), ("float32", "float32")])
def test_no_data_becomes_nan_and_comes_back(gpukit, dtype, read_as):
    a = np.array([[7, 1, 2], [9, 7, 3]], dtype)
    gpukit.write("a.tif", saved(tifffile.imwrite, a, extratags=[(42113, "s", 0, "7")]))
    gaps = np.where(a == 7, np.nan, a).astype(read_as)
    assert_equal(gpukit.array("convert", "a.tif"), gaps)
    assert_equal(gpukit.array("convert", "a.tif", "--stored"), a)
    gpukit.run("convert", "a.tif", "-o", "b.tif")
    assert_equal(tifffile.imread(gpukit.folder / "b.tif"), a)
    for step, marker in ((1, "7"), (4, "nan")):  # 3 + 4 must not turn into a gap
        gpukit.run("eval", f"x + {step}", "a.tif", "-o", "b.tif")
        assert tifffile.TiffFile(gpukit.folder / "b.tif").pages[0].tags[42113].value == marker
        assert_equal(gpukit.array("convert", "b.tif"), gaps + step)


def test_stored_scales_are_applied(gpukit):
    a = random((4, 5), "uint16")
    imagej = "ImageJ=1.54f\ncf=0\nc0={}\nc1={}\n"
    gdal = '<GDALMetadata><Item name="SCALE" sample="0" role="scale">0.25</Item></GDALMetadata>'
    for options, expected in [
        ({"description": imagej.format(-32768, 1)}, (wide(a) - 32768).astype("int16")),
        ({"description": imagej.format(3, 0.5)}, (3 + a / 2).astype("float32")),
        ({"description": "ImageJ=1.54f\n", "photometric": "miniswhite"}, a),
        ({"extratags": [(42112, "s", 0, gdal)]}, (a / 4).astype("float32")),
    ]:
        content = saved(tifffile.imwrite, a, metadata=None, **options)
        assert_equal(gpukit.read(content), expected)
        assert_equal(gpukit.read(content, "--stored"), a)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "TGA", "GIF"])
def test_stored_gives_a_palettes_indices(gpukit, kind):
    labels = random((9, 11), "uint8")
    picture = Image.fromarray(labels)
    picture.putpalette(random(768, "uint8").tobytes())
    content = encoded(picture, kind, optimize=False)
    assert_equal(gpukit.read(content, "--stored"), labels)
    assert_equal(gpukit.read(content), np.asarray(picture.convert("RGB")))


@pytest.mark.parametrize("channels", [2, 4])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_measured_channels_do_not_become_alpha(gpukit, channels, dtype):
    a = random((8, 9, channels), dtype)
    gpukit.run("convert", a, "-o", "a.tif")
    planes = [gpukit.write(f"{c}.png", encoded(a[..., c], "PNG")) for c in range(channels)]
    for words in (["convert", "a.tif"], ["stack", *planes, "--axis", -1]):
        got = gpukit.array(*words, "then", "convolve", "--kernel", "box:3")
        assert_close(got, ndimage.uniform_filter(wide(a), (3, 3, 1)))


def test_depths_are_not_mixed_in_a_stack(gpukit):
    names = [gpukit.write(f"{t}.png", encoded(random((4, 4), t), "PNG")) for t in ("uint8", "uint16")]
    gpukit.fails(2, "stack", *names, saying="bit depth")


def test_a_batchs_tiff_files_have_one_type(gpukit):
    gpukit.run("batch", *(np.full((2, 2), n, "uint16") for n in (3, 50000)), "-o", "{index}.tif", "--", "eval", "x - 1")
    for index, level in enumerate((2, 49999)):
        assert_equal(tifffile.imread(gpukit.folder / f"{index}.tif"), np.full((2, 2), level, "int32"))


def test_raw_leaves_other_formats_alone(gpukit):
    a = random((6, 7), "uint16")
    names = [f"a={gpukit.write('a.dat', a.tobytes())}", f"b={gpukit.write('b.png', encoded(a // 2, 'PNG'))}"]
    assert gpukit.array("eval", "a - b", *names, "--raw", "uint16:6x7").tolist() == (a - a // 2).tolist()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", ["zlib", "packbits", None])
@pytest.mark.parametrize("dtype", ["uint8", "int16", "uint32", "float32", "float64"])
def test_predictors_under_any_compression(gpukit, order, compression, dtype):
    pytest.importorskip("imagecodecs")
    a = random((11, 13, 3), dtype)
    options = {"byteorder": order, "photometric": "rgb", "rowsperstrip": 4}
    content = saved(tifffile.imwrite, a, compression=compression, predictor=compression is not None, **options)
    assert_equal(gpukit.read(content), a)


def with_tag(content, tag, value):
    stream = io.BytesIO(content)
    with tifffile.TiffFile(stream, mode="r+b") as file:
        file.pages[0].tags[tag].overwrite(value)
    return stream.getvalue()


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("compression", ["zlib", None])
@pytest.mark.parametrize("part, whole", [("i2", "i4"), ("i4", "i8")])
def test_complex_integers(gpukit, order, compression, part, whole):
    parts = random((5, 6, 2), part)
    words = parts.astype(order + part).view(order + whole)[..., 0]
    content = saved(tifffile.imwrite, words, byteorder=order, compression=compression, metadata=None)
    assert gpukit.read(with_tag(content, 339, 5)).tolist() == (parts[..., 0] + 1j * parts[..., 1]).tolist()


def test_odd_tiff_layouts(gpukit):
    a = scene(1, (16, 40))
    taller = saved(tifffile.imwrite, a, compression="zlib", rowsperstrip=8, metadata=None)
    assert_equal(gpukit.read(with_tag(taller, 257, 11)), a[:11])
    planes = random((3, 3, 5, 6), "uint16")
    bare = saved(tifffile.imwrite, planes, photometric="rgb", planarconfig="separate", truncate=True)
    assert_equal(gpukit.read(bare, "--pick", "all"), np.moveaxis(planes, 1, 3))
    luma = np.asarray(Image.fromarray(scene(3)).convert("YCbCr"))
    tiled = saved(tifffile.imwrite, luma, photometric="ycbcr", subsampling=(1, 1), tile=(48, 48))
    assert np.abs(gpukit.read(tiled) - wide(scene(3))).max() <= 4
    options = {"shape": (16, 32), "dtype": "uint8", "tile": (16, 16), "extratags": [(33550, "d", 3, (1, 1, 0))]}
    sparse = saved(tifffile.imwrite, iter([a[:, :16], None]), **options)
    assert_equal(gpukit.read(sparse), np.hstack([a[:, :16], 0 * a[:, :16]]))


def test_a_tiff_strip_must_pass_its_checksum(gpukit):
    content = bytearray(saved(tifffile.imwrite, random((8, 8), "uint8"), compression="zlib"))
    content[-20] ^= 1
    gpukit.refuses(bytes(content), "damaged")


@pytest.mark.parametrize("progressive", [False, True])
def test_the_ends_of_a_jpeg(gpukit, progressive):
    whole = encoded(scene(3, (120, 160)), "JPEG", progressive=progressive)
    expected = np.asarray(Image.open(io.BytesIO(whole)))
    for content in (whole[:-2], whole[:-2] + bytes(40) + whole[-2:], whole + b"trailer"):
        assert_equal(gpukit.read(content), expected)
    gpukit.refuses(whole[:-2] + b"left over after the last block" + whole[-2:], "extraneous")
    gpukit.refuses(whole[: whole.rindex(b"\xff\xc4") if progressive else -40], "truncated|damaged")


@backends
def test_no_batch_misses_a_hole_in_a_jpeg(gpukit, backend):
    whole = encoded(random((600, 800, 3), "uint8"), "JPEG")
    names = [gpukit.write(f"{i}.jpg", whole[:100000] + whole[165536:] if i == 4 else whole) for i in range(9)]
    done = gpukit.run("batch", *names, "--backend", backend, "-o", "{stem}.png", "--", "sobel", code=1)
    assert "4.jpg is a damaged" in done.stderr and "8 done" in done.stderr
    assert pixels(gpukit, "0.png").shape == (600, 800)


def test_png_checksums_count_wherever_they_lie(gpukit):
    def chunk(kind, data, flip=0):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data) ^ flip)

    head = b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", struct.pack(">IIBBBBB", 3, 1, 8, 0, 0, 0, 0))
    rows, end = zlib.compress(b"\0abc"), chunk(b"IEND", b"")
    assert gpukit.read(head + chunk(b"IDAT", rows[:-4]) + chunk(b"IDAT", rows[-4:]) + end).tobytes() == b"abc"
    gpukit.refuses(head + chunk(b"IDAT", rows[:-4]) + chunk(b"IDAT", b"1234") + end, "damaged")
    gpukit.refuses(head + chunk(b"tRNS", b"\0a", 1) + chunk(b"IDAT", rows) + end, "CRC")


def test_orientation_and_alpha_that_libraries_overlook(gpukit):
    late = b"MM\0*" + struct.pack(">I", 90008) + bytes(90000) + struct.pack(">HHHIHHI", 1, 274, 3, 1, 8, 0, 0)
    assert_equal(gpukit.read(encoded(scene(1), "PNG", exif=late)), np.rot90(scene(1)))
    exif = Image.Exif()
    exif[274] = 1
    content = bytearray(encoded(scene(4), "WEBP", lossless=True, exact=True, exif=exif))
    content[20] &= ~0x10
    assert_equal(gpukit.read(bytes(content)), scene(4))


def test_a_spectrogram_is_drawn_relative_to_full_scale(gpukit):
    tone = np.sin(np.arange(8192) * np.pi / 4)
    options = ["--range=-12,0", "--colormap", "grey"]
    for signal, length in ((tone / 2, 256), (tone / 2, 1024), (np.rint(tone * 16384).astype("int16"), 512)):
        chart = written(gpukit, "spectrogram", signal, "--length", length, *options)
        assert chart[100:540, 600].max() == pytest.approx(127, abs=2)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_a_float_tiff_remembers_which_alpha_is_opaque(gpukit, dtype):
    opaque = np.full((6, 7, 4), [200, 0, 0, np.iinfo(dtype).max], dtype)
    gpukit.write("a.tif", saved(tifffile.imwrite, opaque, photometric="rgb", extrasamples=["unassalpha"]))
    gpukit.run("convert", "a.tif", "--dtype", "float32", "-o", "b.tif")
    assert tifffile.imread(gpukit.folder / "b.tif").dtype == "float32"
    assert np.allclose(gpukit.array("convert", "b.tif", "--color", "rgb"), [200, 0, 0], atol=1e-2)


def test_missing_values_do_not_become_zeros(gpukit):
    gpukit.write("a.tif", saved(tifffile.imwrite, np.int16([[0, -9999], [5, 6]]), extratags=[(42113, "s", 0, "-9999")]))
    for name in ("b.npy", "b.tif"):
        gpukit.fails(
            2, "convert", "a.tif", "-q", "--dtype", "int32", "-o", name, saying="marks missing values with -9999"
        )
    assert gpukit.array("eval", "where(isnan(x), -1, x)", "a.tif", "--dtype", "int32").tolist() == [[0, -1], [5, 6]]
    gpukit.run("convert", "a.tif", "--dtype", "uint8", "-o", "a.png")
    assert np.asarray(Image.open(gpukit.folder / "a.png")).tolist() == [[0, 0], [5, 6]]
