import numpy as np
import pytest
import tifffile
from harness import assert_close, assert_equal, random, routes, wide
from PIL import Image
from tiling import assert_tiles_agree, places

NUMPY = {"mean": np.nanmean, "median": np.nanmedian, "sum": np.nansum, "min": np.nanmin, "max": np.nanmax}
pytestmark = pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Mean of empty", "ignore:Input data contains")


def with_outliers(frames, dtype="float32"):
    values = 100 + 5 * random((frames, 9, 31), "float64") + 80 * (random((frames, 9, 31), seed=1) > 1.3)
    if np.dtype(dtype).kind == "f":
        values[random(values.shape, seed=2) > 1] = np.nan
        values[:, 0, 0] = np.nan
    return values.astype(dtype)


@routes("combine")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "int32", "float32", "float64"])
@pytest.mark.parametrize("method", NUMPY)
def test_methods(gpukit, route, method, dtype):
    a = with_outliers(6, dtype)
    got = gpukit.compute(route, "combine", a, "--method", method)
    if method in ("min", "max"):
        assert_equal(got, NUMPY[method](a, axis=0))
    else:
        assert_close(got, NUMPY[method](wide(a), axis=0), roundings=2)


@routes("combine")
@pytest.mark.parametrize("frames", [1, 2, 3, 17, 100, 200, 401])
def test_any_number_of_frames(gpukit, route, frames):
    a = with_outliers(frames)
    assert_close(gpukit.compute(route, "combine", a, "--method", "median"), np.nanmedian(wide(a), axis=0), roundings=1)
    clipped = gpukit.compute(route, "combine", a, "--method", "sigma-clip")
    assert frames < 100 or np.nanmax(np.abs(clipped - 100)) < 3


@pytest.mark.parametrize(("frames", "dtype", "sigma"), [(5, "float32", 3), (8, "uint8", 3), (40, "float64", 1.5)])
def test_clipping_equals_astropy(gpukit, frames, dtype, sigma):
    from astropy.stats import sigma_clip

    a = with_outliers(frames, dtype)
    a[0, 1, 1] = np.inf if dtype != "uint8" else 255
    expected = sigma_clip(wide(a), sigma, stdfunc="mad_std", axis=0).mean(axis=0).filled(np.nan)
    assert_close(gpukit.array("combine", a, "--method", "sigma-clip", "--sigma", sigma, "--verify"), expected)


@routes("combine")
def test_a_satellites_trail_leaves_five_frames(gpukit, route):
    y, x = np.mgrid[:120, :160]
    sky = 1000 + 3000 * np.exp(-((y - 60) ** 2 + (x - 70) ** 2) / 8)
    frames = sky + 10 * random((5, 120, 160), "float64")
    trail = np.abs(y - x / 2 - 25) < 2
    frames[2, trail] += 2000
    files = list(frames.astype("uint16"))
    assert (gpukit.compute(route, "combine", *files) - sky)[trail].min() > 350
    error = gpukit.compute(route, "combine", *files, "--method", "sigma-clip") - sky
    assert np.abs(error[trail]).max() < 25
    assert abs(error[trail].mean()) < 1.5


@routes("combine")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32", "float64"])
def test_normalize(gpukit, route, dtype):
    a = (np.abs(random((4, 190, 211), "float64")) * 9 + 5) * np.reshape([1, 2, 3.5, 4], (4, 1, 1))
    if dtype.startswith("float"):
        a[0] *= -1
        a[1, :5] = a[3] = np.nan
    a = a.astype(dtype)
    expected = np.nanmean(wide(a) / np.nanmedian(wide(a), axis=(1, 2), keepdims=True), axis=0)
    assert_close(gpukit.compute(route, "combine", a, "--normalize"), expected, roundings=4)


@places
@pytest.mark.parametrize(
    ("dtype", "files", "options"),
    [
        ("float32", False, "--method sigma-clip"),
        ("uint16", True, "--method median --normalize"),
        ("float32", False, "--normalize"),
    ],
)
def test_tiles(gpukit, rig, where, dtype, files, options):
    a = random((3, 201, 203), dtype)
    assert_tiles_agree(gpukit, rig, where, "combine", *(a if files else [a]), *options.split())


def test_a_folder_goes_in_natural_order(gpukit):
    (gpukit.folder / "frames" / "rejected").mkdir(parents=True)
    gpukit.write("frames/.hidden", "not an array")
    gpukit.fails(1, "stack", "frames", saying="the folder frames holds no files")
    for i, name in enumerate(["a2", "a10", "a010b", "a100", "b1"]):
        np.save(gpukit.folder / "frames" / f"{name}.npy", np.full((2, 3), i))
        assert_equal(gpukit.array("combine", "frames", "--method", "mean"), np.full((2, 3), i / 2))
    assert gpukit.array("stack", "frames/")[:, 0, 0].tolist() == [0, 1, 2, 3, 4]
    gpukit.run("stack", "frames", "-o", "all.zarr")
    assert gpukit.array("combine", "all.zarr").shape == (2, 3)


def test_pictures_and_spacings_stay_what_they_are(gpukit):
    frames = random((3, 9, 11, 3), "uint8")
    for i, frame in enumerate(frames):
        Image.fromarray(frame).save(gpukit.folder / f"{i}.png")
    gpukit.run("combine", "0.png", "1.png", "2.png", "--method", "median", "-o", "m.png")
    assert_equal(np.asarray(Image.open(gpukit.folder / "m.png")), np.sort(frames, axis=0)[1])
    gpukit.fails(2, "combine", "0.png", saying="one picture")
    metadata = {"axes": "TZYX", "spacing": 2, "unit": "um"}
    tifffile.imwrite(gpukit.folder / "a.tif", random((3, 4, 9, 11)), imagej=True, resolution=(4, 4), metadata=metadata)
    result = gpukit.json("combine", "a.tif", "then", "info")["result"]
    assert (result["dims"], result["spacing"]) == ("ZYX", [2, 0.25, 0.25])


def test_refusals(gpukit):
    a = random((3, 4, 5))
    gpukit.fails(2, "combine", saying="a folder")
    gpukit.fails(2, "combine", a, a[1:], saying="the same shape")
    gpukit.fails(2, "combine", a, "--sigma", 2, saying="needs --method sigma-clip")
    gpukit.fails(2, "combine", a, "--method", "sigma-clip", "--sigma", 0, saying="above 0")
    gpukit.fails(2, "combine", a.astype("complex64"), saying="complex")
    a[1] = 0
    gpukit.fails(3, "combine", a, "--normalize", saying="median of frame 1 .* is 0")
