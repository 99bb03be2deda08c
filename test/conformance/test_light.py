"""Premultiplied alpha, and --linear."""

import numpy as np
import pytest
from harness import assert_close, assert_equal, backends, random, routes, wide
from PIL import Image
from scipy import ndimage
from test_resize import by_pillow

JOBS = {
    "convolve --kernel gaussian:1.5": lambda a: ndimage.gaussian_filter(a, 1.5, axes=(0, 1)),
    "rotate --angle 20": lambda a: ndimage.rotate(a, 20, order=1, mode="grid-constant"),
    "resize --size 17x40 --interp bilinear": lambda a: by_pillow(a, (17, 40), "bilinear"),
}


def decoded(a, white):
    a = a / white
    return white * np.where(a <= 0.04045, a / 12.92, ((a + 0.055) / 1.055) ** 2.4)


def encoded(a, white):
    a = a / white
    return white * np.where(a <= 0.0031308, a * 12.92, 1.055 * np.abs(a) ** (1 / 2.4) - 0.055)


def save(gpukit, a):
    Image.fromarray(a).save(gpukit.folder / "p.png")
    return "p.png"


@backends
@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("channels, linear", [(2, False), (4, False), (3, True), (4, True)])
def test_equals_the_definition(gpukit, backend, job, channels, linear):
    a = random((30, 33, channels), "uint8")
    colours, opacity = (wide(a), np.ones((30, 33, 1))) if channels == 3 else (wide(a[..., :-1]), a[..., -1:] / 255)
    alpha = JOBS[job](opacity) if channels != 3 else 1
    light = JOBS[job]((decoded(colours, 255) if linear else colours) * opacity) / np.maximum(alpha, 1e-9)
    options = ["--dtype", "float32", "--verify", "--backend", backend] + ["--linear"] * linear
    got = gpukit.array(*job.split(), save(gpukit, a), *options)
    assert np.abs((got[..., : light.shape[2]] - (encoded(light, 255) if linear else light)) * alpha).max() < 2e-3
    assert channels == 3 or np.abs(got[..., -1:] - 255 * alpha).max() < 1e-3


@routes("convolve", without=["segments"])
def test_hidden_colours_leave_no_fringe(gpukit, route):
    a = np.zeros((40, 40, 4), np.uint8)
    a[..., 1], a[15:25, 15:25] = 255, [255, 200, 0, 255]
    got = gpukit.compute(route, "convolve", save(gpukit, a), "--kernel", "gaussian:2", "--dtype", "uint8")
    assert (got[got[..., 3] > 0, :3] == [255, 200, 0]).all()
    assert ((got[..., 3] > 0) & (got[..., 3] < 255)).sum() > 100


@backends
@pytest.mark.parametrize("kernel", ["1,2;3,4", "laplacian"])
def test_an_opaque_picture_is_filtered_as_without_alpha(gpukit, backend, kernel):
    a = random((9, 12, 4), "uint8")
    a[..., 3] = 255
    got = gpukit.array("convolve", save(gpukit, a), "--kernel", kernel, "--backend", backend, "--verify")
    assert_close(got[..., :3], wide(gpukit.array("convolve", a[..., :3], "--kernel", kernel)))
    assert_close(got[..., 3], wide(a[..., 3]))


@backends
def test_sobel_sees_only_what_shows(gpukit, backend):
    a = random((20, 25, 4), "uint8")
    light = decoded(wide(a[..., :3]), 255) * (a[..., 3:] / 255)
    for options in ([], ["--per-channel"]):
        got = gpukit.array("sobel", save(gpukit, a), "--linear", "--backend", backend, "--verify", *options)
        assert_close(got, gpukit.array("sobel", light, *options))


@backends
def test_fill_and_exact_turns(gpukit, backend):
    a = random((10, 10, 4), "uint8")
    a[0, 0, 3] = 0
    turn = ["rotate", save(gpukit, a), "--linear", "--backend", backend, "--verify", "--angle"]
    assert_equal(gpukit.array(*turn, 90), np.rot90(a))
    assert gpukit.array(*turn, 45, "--fill", "10,100,200,50")[0, 0].tolist() == [10, 100, 200, 50]
    assert gpukit.array(*turn, 45)[0, 0].tolist() == [0, 0, 0, 0]


def test_linear_light_keeps_a_fine_pattern_as_bright(gpukit):
    stripes = np.tile(np.array([0, 65535], np.uint16), (4, 4))
    got = gpukit.array("resize", stripes, "--scale", 0.5, "--interp", "area", "--linear")
    assert (got == round(float(encoded(np.array(65535 / 2), 65535)))).all()
    gpukit.fails(2, "resize", stripes.astype("int32"), "--scale", 2, "--linear", saying="int32")


@pytest.mark.parametrize("job", ["convolve --kernel gaussian:1 --linear", "sobel --per-channel"])
def test_in_pieces(card, job):
    words = [*job.split(), save(card, random((400, 100, 4), "uint8")), "--backend", "gpu"]
    whole = card.array(*words)
    assert_close(card.array(*words, "--memory-limit", "1M"), wide(whole))
    assert card.report["pieces"] > 1
