import numpy as np
import pytest
from harness import assert_equal, random, routes
from masks import blobs
from scipy import ndimage


@routes("distance")
@pytest.mark.parametrize(
    "mask",
    [blobs((90, 131)), blobs((17, 30, 64)), ~blobs((17, 30, 67), level=2), random((70, 300)) < 3.5, random(999) < 2],
    ids=["blobs", "volume", "between", "few zeros", "line"],
)
@pytest.mark.parametrize("spacing", [None, (2.9, 0.26, 0.7)])
def test_distances_equal_scipys(gpukit, route, mask, spacing):
    spacing = spacing and spacing[: mask.ndim]
    words = ["--spacing", ",".join(map(str, spacing))] if spacing else []
    expected = ndimage.distance_transform_edt(mask, spacing).astype("float32")
    got = gpukit.compute(route, "distance", mask, *words)
    np.testing.assert_allclose(got, expected, rtol=2**-23 if spacing else 0, strict=True)


@routes("distance")
def test_far_distances_are_exact(gpukit, route):
    mask = np.ones((3, 9001), "uint8")
    mask[0, 0] = 0
    assert_equal(gpukit.compute(route, "distance", mask), np.hypot(*np.indices(mask.shape)).astype("float32"))


@routes("distance")
def test_each_time_by_itself_and_infinity_without_a_zero(gpukit, route):
    mask = np.stack([blobs((20, 30)), np.ones((20, 30), bool)], -1)
    got = gpukit.compute(route, "distance", mask, "--dims", "YXT")
    assert_equal(got[..., 0], ndimage.distance_transform_edt(mask[..., 0]).astype("float32"))
    assert np.isposinf(got[..., 1]).all()


def test_it_says_what_memory_it_needs(gpukit):
    limit = ["--backend", "cpu", "--host-memory-limit", "100K"]
    gpukit.fails(1, "distance", blobs((100, 150)), *limit, saying=r"distance needs its arrays whole, about 19\d.* KiB")


@routes("distance")
def test_nan_is_background(gpukit, route):
    mask = np.random.default_rng(0).random((20, 70)) > 0.1
    got = gpukit.compute(route, "distance", np.where(mask, 1, np.nan))
    np.testing.assert_allclose(got, ndimage.distance_transform_edt(mask), rtol=1e-6)
