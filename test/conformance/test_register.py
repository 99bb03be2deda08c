import numpy as np
import pytest
from harness import assert_close, assert_equal, corpus_files, random, routes, wide
from PIL import Image
from scipy import ndimage

SHIFTS = np.array([[0, 0], [0.3, -0.7], [-13.5, 7.25], [19.8, 16.4]])


def scene(shape, seed=0):
    return ndimage.gaussian_filter(random(shape, "float64", seed), 1.5)


def crops(whole, shifts, shape):
    """Views of the middle of a larger scene, which these shifts bring onto the unmoved one. Nothing wraps into them."""
    middle = tuple(slice((n - size) // 2, (n + size) // 2) for n, size in zip(whole.shape, shape, strict=True))
    spectrum = np.fft.fftn(whole)
    return np.stack([np.fft.ifftn(ndimage.fourier_shift(spectrum, -shift)).real[middle] for shift in shifts])


def noisy(frames):
    return (frames + 0.1 * frames[0].std() * random(frames.shape, seed=7)).astype("float32")


def register(gpukit, route, *arguments):
    """The aligned frames, and the table's dz, dy, dx and angle."""
    aligned = gpukit.compute(route, "register", *arguments, "-o", "shifts=shifts.npy")
    table = np.load(gpukit.folder / "shifts.npy")
    assert table.dtype.names == ("dz", "dy", "dx", "angle", "score")
    return aligned, np.stack([table[name] for name in table.dtype.names[:4]], axis=1)


def photograph(path):
    whole = wide(np.asarray(Image.open(path).convert("L")))
    top, left = (max(n - 360, 0) // 2 for n in whole.shape)
    return whole[top : top + 360, left : left + 360]


@routes("register")
@corpus_files(*(f"images/photos/{name}.*" for name in ("brick", "cell", "coins", "hubble_deep_field", "kodim23")))
def test_real_pictures_with_noise_hot_pixels_and_a_half_turn(gpukit, route, path):
    frames = noisy(crops(photograph(path), SHIFTS, (256, 256)))
    assert np.abs(register(gpukit, route, frames)[1][:, 1:3] - SHIFTS).max() < 0.05
    frames[:, random((256, 256), seed=8) > 2.5] = 4 * frames.max()
    assert np.abs(register(gpukit, route, frames)[1][:, 1:3] - SHIFTS).max() < 0.05
    [(_, dy, dx, angle)] = register(gpukit, route, np.rot90(frames[2], 2), frames[0], "--model", "rigid")[1]
    assert np.abs([dy, dx] - SHIFTS[2]).max() < 0.05
    assert abs(abs(angle) - 180) < 0.02


@routes("register")
@pytest.mark.parametrize("against", ["first", "previous", "mean"])
def test_frames_move_as_warp_would_and_one_that_matches_nothing_is_nan(gpukit, route, against):
    frames = noisy(crops(scene((160, 180)), SHIFTS, (100, 120)))
    frames = np.insert(frames, 2, scene((100, 120), seed=1), axis=0)
    aligned, table = register(gpukit, route, frames, "--against", against)
    assert "frame 2 of" in gpukit.notes
    assert gpukit.report["result"]["unmatched"] == 1
    assert np.isnan(aligned[2]).all()
    assert np.isnan(table[2]).all()
    assert np.abs(np.delete(table, 2, axis=0) - np.pad(SHIFTS, [(0, 0), (1, 1)])).max() < 0.03
    expected = ndimage.shift(wide(frames[4]), table[4, 1:3], order=1, mode="grid-constant", cval=np.nan)
    assert_close(aligned[4], expected, "float32")


@routes("register")
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float64"])
def test_whole_shifts_are_copies(gpukit, route, dtype):
    whole = (scene((150, 150)) * 100 + 128).astype(dtype)
    reference = whole[40:120, 10:100]
    aligned, table = register(gpukit, route, whole[8:88, 45:135], reference)
    assert table.tolist() == [[0, -32, 35, 0]]
    assert_equal(wide(aligned[:48, 35:]), wide(reference[:48, 35:]))
    assert np.isnan(aligned).sum() == 80 * 90 - 48 * 55


@routes("register")
@pytest.mark.parametrize("against", ["first", "previous"])
def test_any_angle(gpukit, route, against):
    whole, angles = scene((180, 180)), [0, 37.3, -91, 179.2]
    frames = [
        ndimage.rotate(ndimage.shift(whole, -shift / 2), -angle, reshape=False)[50:130, 40:140]
        for shift, angle in zip(SHIFTS, angles, strict=True)
    ]
    _, table = register(gpukit, route, noisy(np.stack(frames)), "--model", "rigid", "--against", against)
    assert np.abs(table[:, 1:3] - SHIFTS / 2).max() < 0.05
    assert np.abs(table[:, 3] - angles).max() < 0.05


@routes("register")
def test_a_turn_of_oblong_pixels(gpukit, route):
    whole = ndimage.gaussian_filter(scene((201, 201)), 2)
    frame, reference = (a[40:161:2, 40:161] for a in (ndimage.rotate(whole, -25, reshape=False), whole))
    _, table = register(gpukit, route, frame, reference, "--model", "rigid", "--spacing", "2,1um")
    assert np.abs(table - [0, 0, 0, 25]).max() < 0.05


@routes("register")
def test_volumes_with_channels(gpukit, route):
    shifts = np.array([[0, 0, 0], [2.4, -5.5, 3.1]])
    volumes = noisy(crops(scene((32, 64, 64)), shifts, (20, 40, 44)))
    frames = np.stack([volumes, 3 * volumes + 1], axis=2)
    aligned, table = register(gpukit, route, frames, "--dims", "TZCYX")
    assert np.abs(table[:, :3] - shifts).max() < 0.05
    expected = ndimage.shift(wide(frames[1, :, 1]), table[1, :3], order=1, mode="grid-constant", cval=np.nan)
    assert_close(aligned[1, :, 1], expected)


@routes("register")
def test_gaps_other_exposures_and_uneven_light(gpukit, route):
    frames = noisy(crops(scene((160, 180)), SHIFTS, (100, 120)))
    y, x = np.mgrid[:100, :120]
    frames += ((y - 50) ** 2 + (x - 60) ** 2) / 500
    frames[1] = 1000 + 40 * frames[1] + x
    frames[2, :, :30] = frames[0, random((100, 120)) > 2] = np.nan
    colour = np.stack([frames, frames / 2, frames], axis=-1)
    assert np.abs(register(gpukit, route, colour, "--dims", "TYXC")[1][:, 1:3] - SHIFTS).max() < 0.05


@routes("register")
def test_blank_frames_and_noise_match_nothing(gpukit, route):
    frames = np.stack([np.zeros((64, 64)), np.full((64, 64), np.nan), random((64, 64), seed=5)])
    assert np.isnan(register(gpukit, route, frames, scene((64, 64)))[0]).all()


def test_refusals(gpukit):
    a = random((3, 20, 20))
    gpukit.fails(2, "register", a[0], saying="not a stack.*REFERENCE")
    gpukit.fails(2, "register", a, a[0, 1:], saying="the reference's shape")
    gpukit.fails(2, "register", a, a[0], "--against", "mean", saying="without a reference")
    gpukit.fails(2, "register", a, a, "--model", "rigid", saying="volumes")
    gpukit.fails(2, "register", a, a, "--dims", "TYX", saying="two or three spatial axes")
    gpukit.fails(2, "register", a[:, :5], saying="8 rows and columns")
    gpukit.fails(
        1, "register", random((3, 200, 200)), "--backend", "cpu", "--host-memory-limit", "500K", saying="about"
    )
