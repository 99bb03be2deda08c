import numpy as np
import pytest
from harness import assert_equal, backends, random, routes, wide
from numpy.lib.stride_tricks import sliding_window_view
from pictures import encoded, pixels, scene

equality = routes("find", only=["hashes", "threaded"])
likeness = routes("find", without=["hashes"])


def by_comparison(a, b):
    equal = sliding_window_view(b, a.shape) == a
    ys, xs = equal.reshape(*equal.shape[:2], -1).all(axis=2).nonzero()
    return np.column_stack([xs, ys, np.ones(len(xs))])


def correlations(a, b):
    windows = sliding_window_view(wide(b), a.shape)
    windows, a = windows - windows.mean((2, 3), keepdims=True), a - a.mean()
    return (windows * a).sum((2, 3)) / np.sqrt((windows**2).sum((2, 3)) * (a**2).sum())


@equality
@pytest.mark.parametrize("dtype", ["uint8", "int16", "float32", "bool"])
@pytest.mark.parametrize("shape", [(2, 3), (1, 1), (70, 130), (2, 2, 2), (1, 3, 3), (90, 140, 4)])
def test_exact_equals_comparing_everywhere(gpukit, route, dtype, shape):
    b = random((90, 140, *shape[2:]), "bool").astype(dtype)
    a = b[-shape[0] :, -shape[1] :]
    expected = by_comparison(a, b)
    assert_equal(gpukit.compute(route, "find", a, b), expected[:1000])
    assert gpukit.report["result"]["limited"] == (len(expected) > 1000)


@backends
def test_what_is_printed_reported_and_passed_on(gpukit, backend):
    b = random((3, 100009), "uint16")
    b[0, 100000:100003] = b[1, 4:7]
    words = ["find", b[1:2, 4:7], b, "--backend", backend]
    assert gpukit.run(*words).stdout == b"100000 0 1\n4 1 1\n"
    assert gpukit.json(*words, "--limit", 1)["result"]["matches"] == [{"x": 100000, "y": 0, "score": 1}]
    assert gpukit.array(*words, "--dtype", "int32", "then", "transpose").tolist() == [[100000, 4], [0, 1], [1, 1]]
    gpukit.fails(3, "find", ~b[1:, 4:9], b, "--backend", backend, "-o", "none.csv", saying="not found")
    assert "none.csv" not in gpukit.files()


@equality
def test_pictures_of_different_kinds(gpukit, route):
    grey = random((30, 40), "uint8")
    gpukit.write("b.png", encoded(np.dstack([grey] * 3 + [random((30, 40), "uint8", 1)]), "png"))
    for part in (grey[7:12, 9:15], np.dstack([grey[7:12, 9:15]] * 3), grey[7:12, 9:15] * np.uint16(257)):
        assert gpukit.compute(route, "find", gpukit.write("a.png", encoded(part, "png")), "b.png").tolist() == [
            [9, 7, 1]
        ]


@likeness
def test_correlation_ignores_brightness_and_contrast(gpukit, route):
    b, a = wide(scene(1, (90, 120))), wide(random((12, 15), "uint8"))
    b[5:17, 100:115], b[60:72, :15] = 0.01 * a + 200, a + 30 * random((12, 15))
    b[30:55, 30:60] = 7
    got = gpukit.compute(route, "find", a, b, "--method", "ncc")
    assert got[:, :2].tolist() == [[100, 5], [0, 60]]
    with np.errstate(invalid="ignore"):
        np.testing.assert_allclose(got[:, 2], correlations(a, b)[[5, 60], [100, 0]], atol=1e-6)
    b[61, 1] = np.nan
    assert gpukit.compute(route, "find", a, b, "--method", "ncc").tolist() == [[100, 5, 1]]


@likeness
def test_peaks_are_local_maxima_and_keep_apart(gpukit, route):
    b = scene(1, (80, 90))
    a = b[20:30, 40:54]
    scores, expected = correlations(a, b).round(6), []
    for y, x in sorted(np.argwhere(scores >= 0.5).tolist(), key=lambda place: -scores[*place]):
        peak = scores[y, x] == scores[max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2].max()
        if peak and all(abs(y - kept[1]) >= 5 or abs(x - kept[0]) >= 7 for kept in expected):
            expected.append([x, y, scores[y, x]])
    assert len(expected) > 5
    np.testing.assert_allclose(gpukit.compute(route, "find", a, b, "--threshold", 0.5), expected, atol=2e-6)


@equality
@pytest.mark.parametrize("options", [[], ["--unique"], ["--limit", 7]])
def test_common_runs(gpukit, route, options):
    a, b = random((9, 30), "uint8") % 3, random((12, 25), "uint8", 1) % 3
    same = (sliding_window_view(a, 6, 1)[:, :, None, None] == sliding_window_view(b, 6, 1)).all(axis=4)
    if "--unique" in options:
        same &= (same.sum((2, 3), keepdims=True) == 1) & (same.sum((0, 1)) == 1)
    expected = np.argwhere(same)[: 7 if "--limit" in options else None, [1, 0, 3, 2]]
    assert_equal(gpukit.compute(route, "find", a, b, "--common", 6, *options), expected)


@backends
@pytest.mark.slow
def test_flat_pictures_take_no_longer(gpukit, backend):
    b = np.zeros((1500, 1500), "uint8")
    a = b[:700, :700].copy()
    a[-1, -1] = 1
    gpukit.fails(3, "find", a, b, "--backend", backend, saying="not found")
    assert gpukit.array("find", a, b, "--common", 500, "--backend", backend)[-1].tolist() == [0, 0, 999, 0]


@pytest.mark.parametrize("devices", [None, *(pytest.param(d, marks=pytest.mark.gpu) for d in ("0,0,0", "all"))])
@pytest.mark.parametrize("options", [[], ["--method", "ncc"], ["--common", 16]])
@pytest.mark.slow
def test_a_search_of_several_bands(gpukit, devices, options):
    b, a = random((5000, 2048), "uint8"), random((8, 16), "uint8", 1)
    places = [[7, 0], [300, 2047], [900, 2048], [50, 4095], [2032, 4992]]
    for x, y in places:
        b[y : y + 8, x : x + 16] = a
    got = gpukit.array(
        "find", a, b, *options, *(["--devices", devices, "--backend", "gpu"] if devices else ["--backend", "cpu"])
    )
    assert (got[:5, 2:] if "--common" in options else got[:, :2]).tolist() == places
    assert gpukit.report["result"]["devices"] == {None: 0, "0,0,0": 3}.get(devices) or devices == "all"


@backends
def test_a_picture_shows_the_matches(gpukit, backend):
    b = random((40, 50), "uint8")
    gpukit.run("find", b[10:20, 42:], b, "-o", "found.png", "--backend", backend, "--verify")
    expected = np.dstack([b] * 3)
    expected[9:21, 41:], expected[10:20, 42:] = [255, 0, 0], b[10:20, 42:, None]
    assert_equal(pixels(gpukit, "found.png"), expected)


@pytest.mark.parametrize(
    "a, options, saying",
    [
        (random((9, 3)), "", "comes first"),
        (np.ones((2, 2)), "--method ncc", "flat"),
        (random((2, 2)), "--common 3", "no run"),
        (random((2, 2)), "--unique", "--common"),
        (random((2, 2)), "--method exact --threshold 0.5", "ncc"),
    ],
)
def test_refusals(gpukit, a, options, saying):
    gpukit.fails(2, "find", a, random((5, 5)), *options.split(), saying=saying)


@likeness
@pytest.mark.parametrize("case", ["faint tails", "tiny", "no-data pixel", "offset"])
def test_correlation_does_not_depend_on_the_levels_elsewhere(gpukit, route, case):
    y, x = np.mgrid[:100, :100]
    spot = np.exp(-((x - 40) ** 2 + (y - 40) ** 2) / 50).astype("float32")
    noise = random((100, 100), "float64")
    b = {
        "faint tails": spot,
        "tiny": noise * 1e-200,
        "no-data pixel": np.where((x == 70) & (y == 25), -3.4e38, noise),
        "offset": noise + 1e8,
    }[case]
    assert gpukit.compute(route, "find", b[30:51, 30:51], b, "--method", "ncc").tolist() == [[30, 30, 1]]
