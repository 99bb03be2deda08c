import numpy as np
import pytest
import tifffile
from harness import assert_equal, random, routes
from masks import balls, blobs, renumbered, spiral
from PIL import Image
from scipy import ndimage
from skimage import morphology, segmentation

MASKS = {
    "percolating": random((150, 259)) > -0.235,
    "percolating volume": random((13, 21, 128)) > 0.5,
    "sparse volume": random((13, 21, 131)) > 1.3,
    "spiral": spiral(131),
    "checkerboard": np.indices((5, 9, 65)).sum(0) % 2 == 0,
    "full": np.ones((3, 70, 192), "uint8"),
    "empty": np.zeros((7, 9), bool),
    "line": random(999).clip(0),
    "column": random((99, 1), "int16").clip(0),
    "bytes": random((40, 128), "uint8") & 0x81,
}


@routes("label")
@pytest.mark.parametrize("name", MASKS)
@pytest.mark.parametrize("connectivity", [1, 2, 3])
def test_labels_equal_scipys(gpukit, route, name, connectivity):
    mask = MASKS[name]
    expected, count = ndimage.label(mask, ndimage.generate_binary_structure(mask.ndim, connectivity))
    assert_equal(gpukit.compute(route, "label", mask, "--connectivity", connectivity), expected)
    assert gpukit.report["result"]["count"] == count


@routes("label")
@pytest.mark.parametrize(("words", "axes"), [([], (0, 1, 2)), (["Y,X"], (1, 2)), (["0"], (0,))])
def test_border_and_size(gpukit, route, words, axes):
    mask = blobs((14, 60, 90), 1.2, 1.3)
    labels = ndimage.label(mask)[0]
    labels[np.isin(labels, np.concatenate([labels.take([0, -1], axis).ravel() for axis in axes]))] = 0
    labels[np.bincount(labels.ravel())[labels] < 9] = 0
    got = gpukit.compute(route, "label", "--dims", "ZYX", "--clear-border", *words, mask, "--min-size", 9)
    assert_equal(got, renumbered(labels))
    assert gpukit.report["result"]["count"] == got.max() > 3


@routes("label")
def test_each_time_and_channel_is_numbered_anew(gpukit, route):
    mask = random((2, 5, 3, 11, 13)) > 0.8
    got = gpukit.compute(route, "label", mask, "--dims", "TZCYX")
    for t, c in np.ndindex(2, 3):
        assert_equal(got[t, :, c], ndimage.label(mask[t, :, c])[0])


@routes("label")
def test_numbers_go_on_from_plane_to_plane(gpukit, route):
    mask, flat = random((2, 5, 11, 13)) > 0.5, ndimage.generate_binary_structure(3, 1) & [[[0]], [[1]], [[0]]]
    got = gpukit.compute(route, "label", mask, "--dims", "TZYX", "--axes", "Y,X")
    assert_equal(got, np.array([ndimage.label(volume, flat)[0] for volume in mask]))


@routes("label")
def test_split_parts_touching_balls_at_their_neck(gpukit, route):
    spacing, centres = (2, 1, 1), [(7, 15, 14), (7, 15, 32), (7, 42, 20)]
    mask = balls((15, 56, 48), centres, 11, spacing)
    got = gpukit.compute(route, "label", mask, "--spacing", "2,1,1um", "--split", "1500nm")
    assert [got[centre] for centre in centres] == [1, 2, 3] and got.max() == 3
    assert_equal(got > 0, mask)
    assert (got[:, :28, :23] != 2).all() and (got[:, :28, 24:] != 1).all()
    assert gpukit.compute(route, "label", mask, "--spacing", "2,1,1um", "--split", "6um").max() == 2


@routes("label")
def test_split_agrees_with_a_watershed_from_h_maxima(gpukit, route):
    mask = blobs((150, 170), 4, 0.2)
    got = gpukit.compute(route, "label", mask, "--split", 1.3, "--connectivity", 2)
    depth = ndimage.distance_transform_edt(mask)
    domes = morphology.reconstruction(depth - 1.3, depth)
    seeds = ndimage.label(morphology.local_maxima(domes) & mask, np.ones((3, 3)))[0]
    expected = segmentation.watershed(-depth, seeds, mask=mask, connectivity=2)
    pairs = np.zeros((expected.max() + 1, got.max() + 1), int)
    np.add.at(pairs, (expected[mask], got[mask]), 1)
    assert got.max() > ndimage.label(mask)[1] + 5
    assert min(pairs.max(0).sum(), pairs.max(1).sum()) > 0.97 * mask.sum()


@routes("label")
@pytest.mark.parametrize("name", ["percolating", "percolating volume", "full", "empty", "line"])
def test_a_great_depth_parts_nothing(gpukit, route, name):
    assert_equal(gpukit.compute(route, "label", MASKS[name], "--split", 99), ndimage.label(MASKS[name])[0])


@routes("label")
def test_seeds(gpukit, route):
    centres = [(12, 12), (12, 28), (12, 44), (36, 20)]
    mask, seeds = balls((50, 60), centres, 10), np.zeros((50, 60), "uint16")
    seeds[11:14, 11:14], seeds[12, 28], seeds[0, 0] = 700, 5, 9
    got = gpukit.compute(route, "label", mask, "--seeds", seeds)
    assert [got[centre] for centre in centres] == [1, 2, 2, 3]
    assert_equal(got > 0, mask)


def test_labels_keep_their_place_and_are_never_blended(gpukit):
    mask = blobs((4, 40, 50), 1.5, 1)
    labels = ndimage.label(mask)[0]
    start = ["label", mask, "--dims", "ZYX", "--spacing", "2,0.5,0.5um"]
    assert_equal(gpukit.array(*start, "then", "resize", "--scale", 2), labels.repeat(2, 1).repeat(2, 2))
    turned = gpukit.array(*start, "then", "rotate", "--angle", 30)
    assert_equal(turned, gpukit.array("rotate", labels, "--dims", "ZYX", "--angle", 30, "--interp", "nearest"))
    for name in ("a.tif", "a.ome.tif"):
        gpukit.run(*start, "-o", name)
        assert np.array_equal(tifffile.imread(gpukit.folder / name), labels)
        assert gpukit.json("info", name)["result"]["spacing"] == [2, 0.5, 0.5]


def test_a_picture_holds_labels_whole_or_is_refused(gpukit):
    dots = np.indices((600, 600)).sum(0) % 2 == 0
    for side, name in ((60, "a.png"), (20, "a.bmp"), (20, "a.png")):
        gpukit.run("label", dots[:side, :side], "-o", name)
        assert np.array_equal(Image.open(gpukit.folder / name), ndimage.label(dots[:side, :side])[0])
    for side, name in ((600, "b.png"), (60, "b.bmp"), (20, "b.jpg"), (20, "b.webp")):
        gpukit.fails(2, "label", dots[:side, :side], "-o", name, saying="cannot hold these")


def test_refusals(gpukit):
    mask = MASKS["spiral"]
    gpukit.fails(2, "label", mask, "--split", "1um", saying="no spacing in um")
    gpukit.fails(2, "label", mask, "--split", 0, saying="above 0")
    gpukit.fails(2, "label", mask, "--seeds", mask[1:], saying="same shape")
    gpukit.fails(2, "label", mask, "--dims", "TX", "--clear-border", "T", saying="not a spatial axis")
    gpukit.fails(2, "label", mask, mask, saying="takes 1 input")
    limit = ["--backend", "cpu", "--host-memory-limit", "150K"]
    gpukit.fails(1, "label", mask, "--split", 1, *limit, saying="label needs its arrays whole, about")


@routes("label")
def test_nan_is_background(gpukit, route):
    mask = random((20, 70)) > 0.5
    assert_equal(gpukit.compute(route, "label", np.where(mask, -2, np.nan)), ndimage.label(mask)[0])
