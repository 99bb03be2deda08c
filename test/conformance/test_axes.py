"""Axis letters and spacings."""

import numpy as np
import pytest
import tifffile
from harness import assert_close, assert_equal, backends, random, wide
from scipy import ndimage

A = random((5, 3, 12, 14))
LETTERS = ["--dims", "ZCYX", "--spacing", "2,0.5,0.25um"]


def axes_after(gpukit, *chain):
    result = gpukit.json(chain[0], *chain[1:], *LETTERS, "then", "info")["result"]
    return result["dims"], result["spacing"]


def test_info(gpukit):
    result = gpukit.json("info", A, *LETTERS)["result"]
    assert (result["dims"], result["spacing"]) == ("ZCYX", [2, None, 0.5, 0.25])
    assert result["unit"] == ["um", None, "um", "um"]
    assert gpukit.json("info", A)["result"]["spacing"] == [None] * 4


@pytest.mark.parametrize(
    "chain, dims, spacing",
    [
        (["transpose", A, "--axes", "C,X,Y,Z"], "CXYZ", [None, 0.25, 0.5, 2]),
        (["slice", A, "C=1,X=::-2"], "ZYX", [2, 0.5, 0.5]),
        (["slice", A, "Y=3,C=0"], "ZX", [2, 0.25]),
        (["slice", A, "Z=[0,3]"], "ZCYX", [None, None, 0.5, 0.25]),
        (["eval", "max(x, axis=Z)", A], "CYX", [None, 0.5, 0.25]),
        (["eval", "x - mean(x, axis=(Y, X), keepdims=True)", A], "ZCYX", [2, None, 0.5, 0.25]),
        (["resize", A, "--size", "7x24"], "ZCYX", [2, None, 0.25, 0.5]),
        (["rotate", A, "--angle", 90], "ZCYX", [2, None, 0.25, 0.5]),
        (["rotate", A, "--angle", 30], "ZCYX", [2, None, None, None]),
        (["scan", A], "ZCYX", [None] * 4),
        (["sobel", A], "ZCYX", [2, None, 0.5, 0.25]),
        (["convolve", A, "--kernel", "box:3"], "ZCYX", [2, None, 0.5, 0.25]),
        (["pad", A, "--width", 2], "ZCYX", [2, None, 0.5, 0.25]),
        (["concat", A, A, "--axis", "C"], "ZCYX", [2, None, 0.5, 0.25]),
    ],
    ids=lambda value: " ".join(str(word) for word in value if word is not A) if isinstance(value, list) else value,
)
def test_letters_and_spacings_follow_their_axes(gpukit, chain, dims, spacing):
    assert axes_after(gpukit, *chain) == (dims, spacing)


def test_letters_stand_for_numbers(gpukit):
    assert_equal(gpukit.array("slice", A, "X=[3,1],C=1,Z=1:4", *LETTERS), A[1:4, 1][..., [3, 1]])
    assert_equal(gpukit.array("transpose", A, "--axes", "C,Z,Y,X", *LETTERS), A.transpose(1, 0, 2, 3))
    assert_equal(gpukit.array("eval", "max(min(x, axis=Z), axis=X)", A, *LETTERS), A.min(0).max(-1))
    assert_equal(gpukit.array("eval", "max(x[:, 1] * Z, axis=Y)", A, "Z=2", *LETTERS), (A[:, 1] * 2).max(1))
    assert_close(gpukit.array("fft", A, *LETTERS), np.fft.fftn(wide(A), axes=(0, 2, 3)))


def test_a_letter_that_is_not_there(gpukit):
    gpukit.fails(2, "slice", A, "T=0", *LETTERS, saying="has no axis T: its axes are ZCYX")
    gpukit.fails(2, "transpose", A, "--axes", "Z,C,Y,X", saying="have no letters. Name them with --dims")
    gpukit.fails(2, "slice", A, "C=0,1", *LETTERS, saying="for all its axes, or for none")
    gpukit.fails(2, "convolve", A, "--dims", "ZCYX", "--kernel", "gaussian:1um", saying="no spacing in um")
    gpukit.json("info", A, "--dims", "CYX", "--spacing", "1,1")
    assert "for 3 axes, but no input file has that number" in gpukit.notes and "for 2 spatial axes" in gpukit.notes
    square = ["transpose", A[:3], "--axes", "C,Z,Y,X", "then", "eval", "x + y", "y=a.npy", *LETTERS]
    np.save(gpukit.folder / "a.npy", A[:3])
    assert "of x are CZYX, but those of y are ZCYX" in gpukit.run(*square, code=2).stderr
    assert "has no axis T" in gpukit.run("eval", "sum(x, axis=T)", A, *LETTERS, code=2).stderr


@backends
@pytest.mark.parametrize(
    "options, sigmas",
    [
        ("--dims ZCYX --kernel gaussian:1", (1, 0, 1, 1)),
        ("--dims TCYX --kernel gaussian:1", (0, 0, 1, 1)),
        ("--dims TZYX --kernel gaussian:0.5,1,2", (0, 0.5, 1, 2)),
        ("--dims ZYXC --kernel gaussian:1,0,2", (1, 0, 2, 0)),
        ("--dims ZCYX --kernel gaussian:1,2 --axes X,Z", (2, 0, 0, 1)),
        ("--dims ZCYX --spacing 2,0.5,0.25um --kernel gaussian:500nm", (0.25, 0, 1, 2)),
    ],
)
def test_filters_keep_to_space(gpukit, backend, options, sigmas):
    result = gpukit.array("convolve", A, *options.split(), "--backend", backend, "--verify")
    assert_close(result, ndimage.gaussian_filter(wide(A), sigmas), "float32")


@backends
@pytest.mark.parametrize("command", ["sobel", "sobel --part x", "rotate --angle 25", "resize --size 9x17"])
@pytest.mark.parametrize("dims", ["TCYX", "TYXC", "YTXZ"])
def test_each_plane_is_a_picture_of_its_own(gpukit, backend, command, dims):
    stack = random((2, 11, 13, 3), "uint8")
    inner = [dims.index(letter) for letter in "YX"] + ([3] if dims.endswith("C") else [])
    words = [*command.split(), "--backend", backend]
    result = gpukit.array(*words, stack, "--dims", dims, "--verify")

    def last_plane(array):
        return array[tuple(slice(None) if axis in inner else -1 for axis in range(array.ndim))]

    assert_equal(last_plane(result), gpukit.array(*words, np.ascontiguousarray(last_plane(stack))))


@backends
@pytest.mark.parametrize("options", [[], ["--threshold", 0.99]])
def test_find_searches_each_plane(gpukit, backend, options):
    stack, needle = random((2, 3, 30, 40), "uint8"), random((5, 6), "uint8", seed=1)
    stack[0, 2, 7:12, 9:15] = stack[1, 0, 20:25, 1:7] = needle
    words = [*options, "--dims", "TZYX", "--backend", backend, "--verify"]
    assert gpukit.array("find", needle, stack, *words).round(4).tolist() == [[9, 7, 1, 0, 2], [1, 20, 1, 1, 0]]
    assert list(gpukit.report["result"]["matches"][0]) == ["x", "y", "score", "t", "z"]
    gpukit.fails(3, "find", needle, stack[:, 1:2], *words, saying="not found in any plane")


@backends
@pytest.mark.parametrize("extension", ["tif", "npy"])
@pytest.mark.parametrize("limit", ["1G", "200K"])
def test_a_folder_of_planes_is_given_its_axes(gpukit, backend, extension, limit):
    volume = random((12, 50, 60))
    (gpukit.folder / "planes").mkdir()
    for z, plane in enumerate(volume):
        {"tif": tifffile.imwrite, "npy": np.save}[extension](gpukit.folder / f"planes/z{z}.{extension}", plane)
    stack = ["stack", "planes", "--dims", "ZYX", "--spacing", "2,0.5,0.25um", "--backend", backend]
    blurred = gpukit.array(*stack, "then", "convolve", "--kernel", "gaussian:1um")
    assert "ignored" not in gpukit.notes
    assert_close(blurred, ndimage.gaussian_filter(wide(volume), (0.5, 2, 4)))
    gpukit.run(*stack, "--host-memory-limit" if backend == "cpu" else "--memory-limit", limit, "-o", "all.ome.tif")
    with tifffile.TiffFile(gpukit.folder / "all.ome.tif") as file:
        assert file.series[0].axes == "ZYX" and 'PhysicalSizeZ="2"' in file.ome_metadata
        assert_equal(file.asarray(), volume)


def test_a_stack_of_results_keeps_their_spacing(gpukit):
    np.save(gpukit.folder / "v.npy", random((2, 8, 8)))
    chain = "slice v.npy 0,::2,::2 --as a then stack a a --dims ZYX --spacing 2,0.5,0.25um then info"
    assert gpukit.json(*chain.split())["result"]["spacing"] == [None, 1, 0.5]


def test_a_hyperstack_keeps_its_axes(gpukit):
    tifffile.imwrite(gpukit.folder / "s.tif", A, imagej=True, metadata={"axes": "ZCYX"})
    gpukit.run("convolve", "s.tif", "--kernel", "gaussian:1", "then", "eval", "max(x, axis=Z)", "-o", "p.tif")
    with tifffile.TiffFile(gpukit.folder / "p.tif") as tiff:
        assert tiff.series[0].axes == "CYX"
        assert_close(tiff.asarray(), ndimage.gaussian_filter(wide(A), (1, 0, 1, 1)).max(0))
