import numpy as np
import pytest
from harness import DTYPES, assert_equal, random, routes

MODES = {"constant": "constant", "reflect": "symmetric", "mirror": "reflect", "nearest": "edge", "wrap": "wrap"}


@routes("pad")
@pytest.mark.parametrize("border", MODES)
@pytest.mark.parametrize(
    "shape, text, widths",
    [((5,), "13:2", [(13, 2)]), ((4, 1500), "3", 3), ((3, 1, 4), "0:7,2,9:0", [(0, 7), (2, 2), (9, 0)])],
)
def test_against_numpy(gpukit, route, border, shape, text, widths):
    a = random(shape)
    assert_equal(gpukit.compute(route, "pad", a, "--width", text, "--border", border), np.pad(a, widths, MODES[border]))


@routes("pad")
@pytest.mark.parametrize("dtype", DTYPES)
def test_types(gpukit, route, dtype):
    a = random((3, 5), dtype)
    assert_equal(
        gpukit.compute(route, "pad", a, "--width", "1,2", "--fill", 1), np.pad(a, [(1, 1), (2, 2)], constant_values=1)
    )


def test_only_space_is_padded(gpukit):
    a = random((4, 5, 3), "uint8")
    assert gpukit.array("pad", a, "--dims", "YXC", "--width", 1).shape == (6, 7, 3)
    assert gpukit.array("pad", a, "--dims", "YXC", "--width", "1,0,0:1").shape == (6, 5, 4)
    assert gpukit.array("pad", a, "--dims", "YXC", "--width", 2, "--axes", "X").shape == (4, 9, 3)
    assert_equal(gpukit.array("pad", a, "--width", 0), a)


def test_fills(gpukit):
    assert gpukit.array("pad", np.array([1]), "--width", "1:0", "--fill", 2**62 + 1).tolist() == [2**62 + 1, 1]
    assert np.isnan(gpukit.array("pad", np.array([1.0]), "--width", 1, "--fill", "nan")[0])
    for fill in ("nan", 256, 0.5):
        gpukit.fails(2, "pad", np.ones(2, "uint8"), "--width", 1, "--fill", fill, saying="cannot hold --fill")
    gpukit.fails(2, "pad", np.ones((2, 2)), "--width", "1,2,3", saying="2 axes to pad")
