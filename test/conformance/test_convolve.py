import numpy as np
import pytest
from harness import assert_close, assert_equal, backends, corpus_files, random, routes, wide
from PIL import Image
from scipy import ndimage, signal
from scipy.io import wavfile

BORDERS = ["reflect", "mirror", "nearest", "wrap", "constant"]
SEPARABLE = ["separable", "two-pass"]


def kernel_for(route, shape):
    if route.variant in SEPARABLE:
        return np.outer(random(shape[0], "float64", 1), random(shape[1], "float64", 2))
    return random(shape, "float64", 1)


def over_channels(kernel, picture):
    return kernel.reshape(kernel.shape + (1,) * (picture.ndim - kernel.ndim))


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("size", [(3, 3), (5, 5), (2, 4), (1, 7), (11, 1), (19, 70)])
def test_borders_and_sizes(gpukit, route, border, size):
    a, kernel = random((67, 259)), kernel_for(route, size)
    fill = ["--fill", "2.5"] if border == "constant" else []
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border, *fill)
    assert_close(got, ndimage.convolve(wide(a), kernel, mode=border, cval=2.5), "float32")


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int16", "float32", "float64"])
@pytest.mark.parametrize("channels", [1, 2, 3, 4, 70])
@pytest.mark.parametrize("size", [(3, 3), (4, 25)])
def test_depths_and_channels(gpukit, route, dtype, channels, size):
    a, kernel = random((37, 53, channels), dtype), kernel_for(route, size)
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--correlate", "--dims", "YXC")
    assert_close(
        got, ndimage.correlate(wide(a), over_channels(kernel, a)), "float64" if dtype == "float64" else "float32"
    )


@routes("convolve", without=["segments"])
@pytest.mark.parametrize(
    "border, padding", [("reflect", "symmetric"), ("mirror", "reflect"), ("nearest", "edge"), ("wrap", "wrap")]
)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3)])
def test_a_kernel_larger_than_the_picture(gpukit, route, border, padding, shape):
    a, kernel = random(shape, "float64"), kernel_for(route, (15, 15))
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border)
    assert_close(got, signal.convolve2d(np.pad(a, 7, padding), kernel, "valid"), roundings=256)


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("mode", ["full", "valid"])
@pytest.mark.parametrize("size", [(3, 3), (4, 6), (40, 41)])
def test_modes(gpukit, route, mode, size):
    a, kernel = random((33, 29)), kernel_for(route, size)
    assert_close(
        gpukit.compute(route, "convolve", a, "--kernel", kernel, "--mode", mode), signal.convolve(wide(a), kernel, mode)
    )


@routes("convolve", without=["segments"])
def test_signals_and_kernels_of_lower_rank(gpukit, route):
    kernel = random(6, "float64", 1)
    for a in (random(5003), random((40, 9))):
        assert_close(
            gpukit.compute(route, "convolve", a, "--kernel", kernel), ndimage.convolve1d(wide(a), kernel, axis=0)
        )


def stencil(weights):
    return lambda a: ndimage.convolve(a, np.array(weights, float))


NAMED = {
    "gaussian:1.7": lambda a: ndimage.gaussian_filter(a, 1.7),
    "gaussian:9": lambda a: ndimage.gaussian_filter(a, 9),
    "box:5": lambda a: ndimage.uniform_filter(a, 5),
    "box:4": stencil(np.ones((4, 4)) / 16),
    "laplacian": ndimage.laplace,
    "sharpen": lambda a: a - ndimage.laplace(a),
    "unsharp:2": lambda a: 2 * a - ndimage.gaussian_filter(a, 2),
    "-1,0,2;3,4,5": stencil([[-1, 0, 2], [3, 4, 5]]),
    "1 2 4": stencil([[1, 2, 4]]),
    "1;2;4": stencil([[1], [2], [4]]),
}


@backends
@pytest.mark.parametrize("kernel", NAMED)
def test_named_and_literal_kernels(gpukit, backend, kernel):
    a = random((90, 101))
    assert_close(gpukit.array("convolve", a, "--kernel", kernel, "--backend", backend), NAMED[kernel](wide(a)))


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("size", [(3, 3), (5, 5), (7, 7), (1, 11)])
@pytest.mark.parametrize("zeros", [False, True])
def test_nan_spoils_only_its_neighbourhood(gpukit, route, size, zeros):
    a, kernel = random((40, 600)), kernel_for(route, size)
    a[20, 20], a[0, 599], a[30, 300] = np.nan, np.nan, np.inf
    kernel[:, 1] *= not zeros
    assert_close(gpukit.compute(route, "convolve", a, "--kernel", kernel), ndimage.convolve(wide(a), kernel))


@routes("convolve", only=["separable", "two-pass"])
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize(("dtype", "taps"), [("uint8", (2, 33)), ("uint16", (33, 6)), ("float32", (17, 17))])
def test_both_passes_over_planes(gpukit, route, border, dtype, taps):
    a = random((3, 150, 131), dtype)
    kernel = np.outer(*(np.abs(random(count, "float64", count)) / count for count in taps))
    fill = ["--fill", 7] if border == "constant" else []
    job = ["convolve", a, "--dims", "TYX", "--kernel", kernel, "--border", border, *fill]
    expected = ndimage.convolve(wide(a), kernel[None], mode=border, cval=7)
    assert_close(gpukit.compute(route, *job), expected)
    assert np.abs(gpukit.compute(route, *job, "--dtype", "uint16") - expected.clip(0, 65535)).max() < 0.52


@routes("convolve", only=["tiled"])
@pytest.mark.parametrize("border", BORDERS)
@pytest.mark.parametrize("shape", [(1, 8), (2, 16), (45, 1048), (19, 264, 3)])
def test_small_kernels_on_aligned_rows(gpukit, route, border, shape):
    for dtype, side in (("float32", 3), ("float32", 5), ("uint8", 3)):
        a, kernel = random(shape, dtype), np.round(4 * random((side, side), "float64")) / 8
        expected = ndimage.convolve(wide(a), over_channels(kernel, a), mode=border)
        got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border, "--dtype", dtype)
        if dtype == "float32":
            assert_close(got, expected)
        else:
            assert_equal(got, expected.round().clip(0, 255).astype(dtype))
            assert gpukit.report["outputs"][0]["clipped"] == (got != expected.round()).sum()


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
def test_rounding_on_the_way_out(gpukit, route, dtype):
    a, kernel = random((50, 301, 3), dtype), kernel_for(route, (4, 6))
    expected = ndimage.convolve(wide(a), kernel[..., None])
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--dtype", dtype)
    assert got.dtype == dtype
    np.testing.assert_allclose(got, expected.clip(0, np.iinfo(dtype).max), rtol=0, atol=0.75)
    assert gpukit.report["outputs"][0]["clipped"] == pytest.approx((abs(got - expected) > 0.75).sum(), abs=30)


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("border", ["mirror", "wrap", "constant"])
@pytest.mark.parametrize("shape, size", [((9, 70, 21), (3, 4, 5)), ((3, 5, 4, 2), (6, 1, 3)), ((7, 6, 600), (2, 3, 1))])
def test_volumes(gpukit, route, border, shape, size):
    a = random(shape)
    kernel = (
        np.einsum("i,j,k", *(random(n, "float64", n) for n in size)) if route.variant in SEPARABLE else random(size)
    )
    fill = ["--fill", "2.5"] if border == "constant" else []
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--border", border, *fill)
    pads = [(n // 2 - (n % 2 == 0), n // 2) for n in size] + [(0, 0)] * (a.ndim - 3)
    padding = {"mode": {"mirror": "reflect"}.get(border, border)} | ({"constant_values": 2.5} if fill else {})
    assert_close(got, signal.convolve(np.pad(wide(a), pads, **padding), over_channels(wide(kernel), a), "valid"))


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("axes", [(0,), (1,), (2,), (1, 2), (0, 1, 2)])
def test_a_named_kernel_over_chosen_axes(gpukit, route, axes):
    a = random((12, 40, 23))
    got = gpukit.compute(route, "convolve", a, "--kernel", "gaussian:1.2", "--axes", ",".join(map(str, axes)))
    assert_close(got, ndimage.gaussian_filter(wide(a), 1.2, axes=axes))


@routes("convolve", without=["segments"])
@pytest.mark.parametrize("shape, taps", [((9001,), 300), ((4000, 2), 9), ((1300, 5), 131), ((40,), 700)])
@pytest.mark.parametrize("mode", ["full", "valid"])
def test_long_signals(gpukit, route, shape, taps, mode):
    a, kernel = random(shape, "float64"), random(taps, "float64", 1)
    got = gpukit.compute(route, "convolve", a, "--kernel", kernel, "--mode", mode)
    assert_close(got, signal.convolve(a, over_channels(kernel, a), mode), roundings=128)


def test_sound_is_filtered_in_time_and_a_stack_needs_axes(gpukit):
    a = random((200, 2))
    wavfile.write(gpukit.folder / "a.wav", 8000, a)
    assert_close(gpukit.array("convolve", "a.wav", "--kernel", "1,2,4"), ndimage.convolve1d(wide(a), [1, 2, 4], 0))
    gpukit.run("convert", random((3, 8, 9)), "-o", "s.tif")
    gpukit.fails(2, "convolve", "s.tif:all", "--kernel", "box:3", saying="--axes 1,2")


@backends
@pytest.mark.parametrize(
    "kernel, variants",
    [
        (random((3, 3)), "tiled direct"),
        (np.outer(random(41), wide(random(41))), "separable two-pass"),
        (random((91, 91)), "cufft fft"),
    ],
    ids=range(3),
)
def test_the_method_follows_the_cost(gpukit, backend, kernel, variants):
    gpukit.json("convolve", random((1500, 1500)), "--kernel", kernel, "--backend", backend, "--repeat", 1)
    assert gpukit.report["variant"] in variants.split()


@routes("convolve", without=["segments"])
@corpus_files("images/photos/kodim23.png", "images/photos/coins.png", "images/photos/hubble_deep_field.jpg")
@pytest.mark.slow
def test_photographs(gpukit, route, path):
    a = wide(np.asarray(Image.open(path)))
    assert_close(
        gpukit.compute(route, "convolve", path, "--kernel", "gaussian:2"), ndimage.gaussian_filter(a, 2, axes=(0, 1))
    )


@routes("convolve", only=["tiled", "direct"])
@pytest.mark.slow
def test_taller_than_a_grid(gpukit, route):
    a = random((65537 * 16, 2), "uint8")
    assert_close(gpukit.compute(route, "convolve", a, "--kernel", "laplacian"), ndimage.laplace(wide(a)))


@pytest.mark.parametrize(
    "options, code, saying",
    [
        (["--kernel", "laplacian", "--normalize"], 2, "sum to zero"),
        (["--kernel", "1,2;3"], 2, "row 2"),
        (["--kernel", "gaussian:-1"], 2, "sigma"),
        (["--kernel", "gaussian:1e9"], 2, "at most"),
        (["--kernel", "gausian:2"], 1, "gaussian:SIGMA"),
        ([], 2, "--kernel"),
        (["--kernel", "box:3,3,3"], 2, "3 sizes for 2 axes"),
        (["--kernel", "1,2;3,4", "--axes", "0"], 2, "names 1"),
        (["--kernel", "laplacian", "--variant", "two-pass"], 2, "not the product"),
    ],
)
def test_refusals(gpukit, options, code, saying):
    gpukit.fails(code, "convolve", random((5, 5)), *options, saying=saying)


def test_normalize(gpukit):
    a = random((9, 9))
    assert_close(
        gpukit.array("convolve", a, "--kernel", "1,2;3,4", "--normalize"), stencil([[0.1, 0.2], [0.3, 0.4]])(wide(a))
    )
