import json

import numpy as np
import pytest
from harness import assert_equal, corpus_files, random, wide
from pictures import encoded, pixels, scene
from PIL import Image, ImageOps, JpegImagePlugin
from test_picture_files import PROFILE

pytestmark = pytest.mark.gpu
COPY = ["rotate", "--angle", 0, "--backend", "gpu", "--codec", "gpu"]


def codecs(gpukit):
    return tuple(gpukit.report["codecs"].values())


def textures(shape, dtype):
    noise = random(shape, dtype)
    runs = np.repeat(noise, random(shape[1], "uint8") % 5 * 70 + 1, axis=1)[:, : shape[1]]
    rare = np.floor(np.log2(1 / np.random.default_rng(0).random(shape))).astype(
        dtype
    )  # a Huffman tree that is too deep
    return noise, np.ascontiguousarray(runs), np.zeros_like(noise), rare.cumsum(axis=1, dtype=dtype)


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("shape", [(1, 1), (1, 257), (128, 257), (700, 1111), (70001, 2)])
def test_png_reads_back_bit_for_bit(gpukit, dtype, channels, shape):
    for a in textures(shape if channels == 1 else (*shape, channels), dtype):
        gpukit.json(*COPY, a, "-o", "p.png")
        assert codecs(gpukit) == (0, 1)
        assert_equal(gpukit.array("convert", "p.png"), a)  # by libpng, which checks both checksums
        if dtype == "uint8" or channels == 1:
            assert_equal(pixels(gpukit, "p.png"), a)


@pytest.mark.parametrize(
    "job", ["sobel", "sobel --part x", "sobel --threshold 9", "sobel --part direction", "rotate --angle 0 --range 9,99"]
)
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_levels_are_those_of_the_host(gpukit, job, dtype):
    seen = []
    for codec in ("gpu", "cpu"):
        gpukit.json(*job.split(), scene(3).astype(dtype), "--backend", "gpu", "--codec", codec, "-o", "p.png")
        assert codecs(gpukit) == (0, codec == "gpu")
        seen.append((pixels(gpukit, "p.png").tolist(), gpukit.report["outputs"]))
    assert seen[0] == seen[1]


@pytest.mark.parametrize("channels, subsampling", [(1, 0), (3, 0), (3, 1), (3, 2)])
@pytest.mark.parametrize("orientation", [1, 2, 3, 6, 7])
def test_jpeg_is_decoded_upright(gpukit, channels, subsampling, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    gpukit.write("p.jpg", encoded(scene(channels, (131, 203)), "jpeg", subsampling=subsampling, exif=exif))
    expected = np.asarray(ImageOps.exif_transpose(Image.open(gpukit.folder / "p.jpg")))
    np.testing.assert_allclose(gpukit.array(*COPY, "p.jpg"), wide(expected), rtol=0, atol=4)
    assert codecs(gpukit) == (1, 0) and gpukit.report["transfers"]["uploads"] == 0
    assert_equal(gpukit.array(*COPY, "p.jpg", "--verify"), expected)


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shape", [(131, 203), (8, 9)])
def test_jpeg_is_encoded_as_pillow_would(gpukit, channels, shape):
    a, profile = scene(channels, (131, 203))[: shape[0], : shape[1]], PROFILE + bytes(70000)
    gpukit.write("a.tif", encoded(a, "tiff", icc_profile=profile, dpi=(300, 150)))
    gpukit.json(*COPY, "a.tif", "--quality", 80, "-o", "p.jpg")
    assert codecs(gpukit) == (0, 1) and gpukit.report["transfers"]["downloads"] == 0
    ours, pillows = (
        Image.open(gpukit.folder / "p.jpg"),
        Image.open(gpukit.folder / gpukit.write("q.jpg", encoded(a, "jpeg", quality=80))),
    )
    assert ours.quantization[0] == pillows.quantization[0]
    assert JpegImagePlugin.get_sampling(ours) == JpegImagePlugin.get_sampling(pillows)
    assert np.abs(wide(a) - ours).mean() < 1.3 * np.abs(wide(a) - pillows).mean()
    assert (ours.info["dpi"], ours.info.get("icc_profile")) == ((300, 150), profile if channels == 3 else None)


@pytest.mark.parametrize("codec", ["gpu", "auto"])  # only the first allows a decoder that misses damage
def test_a_mixed_batch(gpukit, codec):
    for i in range(40):
        picture = Image.fromarray(scene(1 + i % 2 * 2, (60 + 9 * i, 500 - 11 * i)))
        options = [{}, {"restart_marker_rows": 1}, {}, {"progressive": True}, {}][i % 5]
        content = encoded(picture.convert("CMYK") if i == 9 else picture, "jpeg", **options)
        gpukit.write(f"{i:02}.jpg", content[: len(content) * 3 // 4] if i == 20 else content)
    gpukit.run(
        "batch", "*.jpg", "-o", "out/{stem}.png", "--log", "log", "--threads", 8, "--", *COPY[:-1], codec, code=1
    )
    for entry in map(json.loads, (gpukit.folder / "log").read_text().splitlines()):
        i = entry["index"]
        assert ("error" in entry) == (i == 20)
        if i != 20:
            assert entry["codecs"] == {"decoded_on_gpu": codec == "gpu" and i % 5 != 3 and i != 9, "encoded_on_gpu": 1}
            assert np.abs(pixels(gpukit, f"out/{i:02}.png") - wide(gpukit.array("convert", f"{i:02}.jpg"))).max() <= 4


def test_exact_work_takes_the_usual_pixels(gpukit):
    gpukit.write("p.jpg", encoded(scene(3), "jpeg"))
    assert gpukit.array("find", pixels(gpukit, "p.jpg")[5:30, 7:40], "p.jpg", *COPY[3:]).tolist() == [[7, 5, 1]]
    assert codecs(gpukit) == (0, 0)


@corpus_files("images/jpeg/*.jpg", "images/photos/*.jpg")
def test_real_jpeg_files(gpukit, path):
    error = np.abs(gpukit.array(*COPY, path).astype("int16") - gpukit.array("convert", path))
    assert error.max() <= 8 and error.mean() < 0.6
