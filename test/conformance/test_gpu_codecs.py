import json

import numpy as np
import pytest
from harness import assert_equal, corpus_files, random
from pictures import encoded, pixels, scene
from PIL import Image, ImageOps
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
    assert_equal(gpukit.array(*COPY, "p.jpg", "--verify"), expected)
    assert codecs(gpukit) == (1, 0) and gpukit.report["transfers"]["uploads"] == 0


@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("shape", [(1310, 2030), (131, 203), (8, 9)])
def test_jpeg_is_encoded_as_on_the_cpu(gpukit, channels, shape):
    a, profile = noisy(channels, shape), PROFILE + bytes(70000)
    gpukit.write("a.tif", encoded(a, "tiff", icc_profile=profile, dpi=(300, 150)))
    for codec in ("cpu", "gpu"):
        gpukit.json(*COPY[:-1], codec, "a.tif", "--quality", 80, "-o", f"{codec}.jpg")
        assert codecs(gpukit) == (0, codec == "gpu")
    assert gpukit.report["transfers"]["downloads"] == 0
    assert (gpukit.folder / "gpu.jpg").read_bytes() == (gpukit.folder / "cpu.jpg").read_bytes()
    assert_equal(pixels(gpukit, "gpu.jpg"), pixels(gpukit, gpukit.write("q.jpg", encoded(a, "jpeg", quality=80))))


def noisy(channels, shape, seed=0):
    smooth = np.asarray(Image.fromarray(scene(channels)).resize(shape[::-1]))
    return smooth // 2 + (random(smooth.shape, "uint8", seed) >> (1 + seed % 7))


def any_jpeg(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 1500 if seed % 100 == 0 else 200, 2).tolist()
    options = {"quality": rng.integers(1, 101), "subsampling": rng.integers(3)}
    options["restart_marker_blocks"] = rng.integers(2) * rng.integers(1, 50)
    picture = noisy(1 if seed % 4 == 3 else 3, shape, seed)
    return encoded(picture, "jpeg", **{name: int(value) for name, value in options.items()})


def damaged(content, seed):
    rng = np.random.default_rng(seed)
    at, count = rng.integers(content.index(b"\xff\xda"), len(content)), 1 << rng.integers(6)
    return content[:at] + [b"", bytes(int(count)), rng.bytes(count)][seed % 3] + content[at + count :]


def results_by_codec(gpukit, job, code=0):
    """For each, the log of a batch over the folder's JPEG files, and what it wrote."""
    for codec in ("gpu", "cpu"):
        options = ["-o", codec + "/{stem}.npy", "--log", f"{codec}.log", "--threads", 8]
        gpukit.run("batch", "*.jpg", *options, "--", *job, "--backend", "gpu", "--codec", codec, code=code)
        log = map(json.loads, (gpukit.folder / f"{codec}.log").read_text().splitlines())
        written = {path.name: hash(path.read_bytes()) for path in (gpukit.folder / codec).iterdir()}
        yield [entry["codecs"]["decoded_on_gpu"] for entry in log if "error" not in entry], written


def test_a_thousand_files_give_libjpegs_pixels(gpukit):
    for seed in range(1000):
        gpukit.write(f"{seed}.jpg", any_jpeg(seed))
    (on_card, ours), (on_host, libjpegs) = results_by_codec(gpukit, COPY[:3])
    assert (sum(on_card), sum(on_host)) == (1000, 0) and ours == libjpegs


def test_a_thousand_damaged_files_are_refused_or_read_alike(gpukit):
    for seed in range(1000):
        gpukit.write(f"{seed}.jpg", damaged(any_jpeg(seed), seed))
    (on_card, ours), (_, libjpegs) = results_by_codec(gpukit, COPY[:3], code=1)
    assert ours == libjpegs and 50 < sum(on_card) <= len(ours) < 700


@pytest.mark.parametrize("box", ["9x9", "20x20", "40x40"])
def test_thumbnails_of_a_mixed_folder(gpukit, box):
    for i in range(20):
        picture = Image.fromarray(noisy(1 + i % 2 * 2, (60 + 9 * i, 300 - 11 * i), i))
        options = [{}, {"restart_marker_rows": 1}, {"subsampling": 1}, {"progressive": True}, {"optimize": True}][i % 5]
        gpukit.write(f"{i}.jpg", encoded(picture.convert("CMYK") if i == 9 else picture, "jpeg", **options))
    (on_card, ours), (_, libjpegs) = results_by_codec(gpukit, ["resize", "--fit", box])
    assert sum(on_card) == 15 and ours == libjpegs


def test_a_thumbnail_does_not_depend_on_the_files_that_share_its_launches(gpukit):
    for seed in range(300):
        gpukit.write(f"{seed}.jpg", any_jpeg(seed))
    written = []
    for threads, codec in [(1, "cpu"), (32, "gpu")]:
        job = ["resize", "--fit", "48x48", "--backend", "gpu", "--codec", codec]
        gpukit.run("batch", "*.jpg", "-o", codec + "/{name}", "--threads", threads, "--", *job)
        written.append({path.name: path.read_bytes() for path in (gpukit.folder / codec).iterdir()})
    assert len(written[0]) == 300 and written[0] == written[1]


@pytest.mark.parametrize(("shape", "on_card"), [((60, 80), (0, 0)), ((1500, 2000), (1, 1))])
def test_only_large_pictures_are_worth_the_card(gpukit, shape, on_card):
    gpukit.json(*COPY[:-2], gpukit.write("a.jpg", encoded(noisy(3, shape), "jpeg")), "-o", "b.jpg")
    assert codecs(gpukit) == on_card


@corpus_files("images/jpeg/*.jpg", "images/photos/*.jpg")
def test_real_jpeg_files(gpukit, path):
    expected = gpukit.array("convert", path)
    assert_equal(gpukit.array(*COPY, path), expected)
    picture = Image.open(path)
    unusual = "progressive" in picture.info or picture.mode == "CMYK" or "testimgari" in str(path)
    assert codecs(gpukit)[0] == (not unusual)
