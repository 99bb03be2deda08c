import itertools

import numpy as np
import pytest
from harness import FLOATING, assert_equal, random, routes


@routes("transpose")
@pytest.mark.parametrize("dtype", FLOATING)
@pytest.mark.parametrize("shape", [(2, 2), (63, 65), (64, 128), (597, 43), (3, 1009)])
def test_matrices(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    assert_equal(gpukit.compute(route, "transpose", a), a.T)


@routes("transpose", without=["geam"])
@pytest.mark.parametrize("dtype", ["bool", "uint8", "uint16", "float16", "float32", "int64"])
@pytest.mark.parametrize("channels", [(), (1,), (2,), (3,), (4,)])
def test_pixels(gpukit, route, dtype, channels):
    a = random((67, 131, *channels), dtype)
    if route.variant == "tiled" and a[0, 0].nbytes > 16:
        gpukit.fails(2, "transpose", a, "--variant", "tiled", saying="nothing to tile")
    else:
        assert_equal(gpukit.compute(route, "transpose", a), a.swapaxes(0, 1))


@routes("transpose", without=["geam"])
def test_every_order_of_four_axes(gpukit, route):
    a = random((3, 35, 2, 67))
    for axes in itertools.permutations(range(4)):
        if route.variant != "tiled" or axes[-1] != 3:
            assert_equal(gpukit.compute(route, "transpose", a, "--axes", ",".join(map(str, axes))), a.transpose(axes))


@routes("transpose", without=["tiled"])
@pytest.mark.parametrize("shape", [(), (7,), (1, 9), (9, 1), (0, 4)])
def test_degenerate_shapes(gpukit, route, shape):
    a = random(shape, "complex64")
    assert_equal(gpukit.compute(route, "transpose", a, "--conjugate"), np.asarray(a.T.conj()))


@routes("transpose")
@pytest.mark.parametrize("dtype", ["float32", "complex64", "complex128"])
def test_conjugate(gpukit, route, dtype):
    a = random((33, 70), dtype)
    assert_equal(gpukit.compute(route, "transpose", a, "--conjugate"), a.T.conj())


@routes("transpose")
@pytest.mark.parametrize("dtype", ["float32", "complex64"])
def test_special_values_arrive_unchanged(gpukit, route, dtype):
    a = random((6, 5), dtype)
    a[0, :4] = [np.inf, np.nan, -np.inf, 1e-42]
    if (route.variant, dtype) == ("geam", "complex64"):
        gpukit.fails(2, "transpose", a, "--variant", "geam", saying="would spread")
        return
    got = gpukit.compute(route, "transpose", a)
    assert_equal(got.view("float32"), a.T.copy().view("float32"))


@routes("transpose", without=["geam"])
@pytest.mark.slow
def test_more_tiles_than_a_grid_is_high(gpukit, route):
    a = random((65537 * 64, 2), "uint8")
    assert_equal(gpukit.compute(route, "transpose", a), a.T)


@pytest.mark.parametrize("axes, saying", [("0", "all 2 axes"), ("0,0", "twice"), ("0,2", "no axis 2")])
def test_wrong_axes(gpukit, axes, saying):
    gpukit.fails(2, "transpose", random((2, 3)), "--axes", axes, saying=saying)
