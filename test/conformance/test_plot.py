"""Plots are read back by their own ticks, as a person reads them."""

import base64
import io
from xml.etree import ElementTree

import numpy as np
import pytest
from harness import backends, random, routes
from PIL import Image
from scipy.io import wavfile
from tiling import limit_for, places

every = routes("plot")
BLUE, ORANGE = (0x00, 0x72, 0xB2), (0xD5, 0x5E, 0x00)


class Svg:
    def __init__(self, gpukit, *words):
        gpukit.json(*words, "-o", "a.svg")
        self.root = ElementTree.parse(gpukit.folder / "a.svg")
        self.labels = list(self.root.iterfind(".//{*}text"))
        self.texts = [label.text for label in self.labels]

    def scale(self, axis, logarithmic=False):
        """From pixels to values, fitted to the ticks' labels."""
        ticks = [t for t in self.labels if (t.get("y") == "592" if axis == "x" else t.get("text-anchor") == "end")]
        values = np.array([float(tick.text.replace("k", "e3")) for tick in ticks])
        pixels = [float(tick.get(axis)) + (0.5 if axis == "x" else -4.5) for tick in ticks]
        return np.poly1d(np.polyfit(pixels, np.log10(values) if logarithmic else values, 1))

    def lines(self, log=""):
        across, up = self.scale("x", "x" in log), self.scale("y", "y" in log)
        for line in self.root.iterfind(".//{*}polyline"):
            pixels = np.array([pair.split(",") for pair in line.get("points").split()], float)
            yield np.c_[across(pixels[:, 0]), up(pixels[:, 1])]

    def dots(self):
        across, up = self.scale("x"), self.scale("y")
        return np.array(
            [(across(float(c.get("cx"))), up(float(c.get("cy")))) for c in self.root.iterfind(".//{*}circle")]
        )


def pixels(gpukit, *words):
    gpukit.json(*words, "-o", "a.png")
    return np.asarray(Image.open(gpukit.folder / "a.png")).astype(int)


def is_of(page, colour):
    return np.abs(page - colour).max(axis=-1) < 60


def by(route):
    return ["--variant", route.variant, "--verify"]


@every
def test_a_vector_with_gaps(gpukit, route):
    y = np.sin(np.arange(200) / 20) * 50
    y[[60, 61, 120, 122]] = np.nan, np.inf, np.nan, np.nan
    plot = Svg(gpukit, "plot", y, *by(route))
    assert {"Index", "Value"} <= set(plot.texts)
    for line, rows in zip(plot.lines(), (range(60), range(62, 120), range(123, 200)), strict=True):
        np.testing.assert_allclose(line, np.c_[rows, y[rows]], atol=0.3)
    np.testing.assert_allclose(plot.dots(), [[121, y[121]]], atol=0.3)


@every
@pytest.mark.parametrize("words", [[], ["--x", "time"]])
def test_columns_are_drawn_against_their_index(gpukit, route, words):
    table = np.c_[7 + np.arange(90) / 30, np.sin(np.arange(90) / 9), np.linspace(-1, 1, 90)]
    np.savetxt(gpukit.folder / "t.csv", table, "%.5f", ",", header="time,left,right", comments="")
    plot = Svg(gpukit, "plot", "t.csv", "--index", "time", *words, *by(route))
    assert {"time", "left", "right"} <= set(plot.texts)
    np.testing.assert_allclose([*plot.lines()], [table[:, [0, 1]], table[:, [0, 2]]], atol=0.02)


@pytest.mark.parametrize("days", [["1", "2", "9"], ["Mon", "Tue", "Wed"], ["1", "nan", "3"]])
def test_an_index_that_is_no_scale(gpukit, days):
    gpukit.write("t.csv", "day,low,high\n{},1,5\n{},3,4\n{},2,6\n".format(*days))
    plot = Svg(gpukit, "plot", "t.csv", "--index", "day")
    assert "counts the rows" in gpukit.notes
    np.testing.assert_allclose([*plot.lines()], [[[0, 1], [1, 3], [2, 2]], [[0, 5], [1, 4], [2, 6]]], atol=0.02)
    plot = Svg(gpukit, "plot", "t.csv", "--index", "day", "--kind", "scatter")
    np.testing.assert_allclose(plot.dots(), [[1, 5], [3, 4], [2, 6]], atol=0.02)
    gpukit.fails(2, "plot", "t.csv", "--index", "day", "--x", "day", "-o", "a.png", saying="Leave --index out")


@every
def test_a_table_by_its_names(gpukit, route):
    table = np.c_[np.geomspace(1, 1e4, 50), np.geomspace(1e3, 1e-3, 50), np.linspace(1, 9, 50)]
    np.savetxt(
        gpukit.folder / "t.csv", table, delimiter=",", header="dose (µg),signal,noise", comments="", encoding="utf-8"
    )
    plot = Svg(gpukit, "plot", "t.csv", "--log", "xy", *by(route))
    assert {"dose (µg)", "signal", "noise"} <= set(plot.texts)
    for line, column in zip(plot.lines("xy"), (1, 2), strict=True):
        np.testing.assert_allclose(line, np.log10(table[:, [0, column]]), atol=0.02)
    plot = Svg(gpukit, "plot", "t.csv", "--x", "noise", "--y", 2, "--kind", "scatter", *by(route))
    np.testing.assert_allclose(plot.dots(), table[:, [2, 1]], atol=3)
    assert not list(plot.lines()) and "dose (µg)" not in plot.texts


def test_users_text_stays_text(gpukit):
    nasty = ["</text><script>alert(1)</script>", "a & b ]]>", "&lt;"]
    gpukit.write("t.csv", ",".join(nasty) + "\n1,2,3\n4,5,6\n")
    plot = Svg(gpukit, "plot", "t.csv", "--title", "<b onload='x'>\x01\udcff\"")
    assert {*nasty, "<b onload='x'> \""} <= set(plot.texts)
    assert {node.tag.split("}")[1] for node in plot.root.iter()} <= {"svg", "g", "rect", "text", "polyline"}


@every
@pytest.mark.parametrize("dtype", ["float32", "int16"])
def test_every_peak_of_many_points_is_kept(gpukit, route, dtype):
    y = (random(3_000_000) * 10).astype(dtype)
    y[[1, 700_001, 2_999_999]] = 900, -700, 500
    plot = Svg(gpukit, "plot", y, *by(route))
    peaks = [line[np.abs(line[:, 1]).argmax()] for line in plot.lines() if np.abs(line[:, 1]).max() > 400]
    np.testing.assert_allclose(
        np.divide(peaks, [3e6, 1600]), [[0, 900 / 1600], [7 / 30, -700 / 1600], [1, 500 / 1600]], atol=0.003
    )
    rows, columns = np.nonzero(is_of(pixels(gpukit, "plot", y, *by(route)), BLUE))
    assert plot.scale("y")([rows.min(), rows.max()]) == pytest.approx([900, -700], abs=10)
    assert len(set(columns)) == np.ptp(columns) + 1


@every
def test_many_points_that_turn_back_and_have_gaps(gpukit, route):
    angle = np.linspace(0, 2 * np.pi, 100_000)
    table = np.c_[np.cos(angle), np.where(angle < 1, np.nan, np.sin(angle))]
    plot = Svg(gpukit, "plot", table, "--x", 1, *by(route))
    points = np.concatenate([*plot.lines(), plot.dots()]) @ [1, 1j]
    assert np.abs(np.abs(points) - 1).max() < 0.01
    turns = np.sort(np.angle(points) % (2 * np.pi))
    assert np.diff(turns[turns > 0.5]).max() < 0.1 and turns[turns > 0.01].min() == pytest.approx(1, abs=0.02)


@places
@pytest.mark.parametrize("words", ["plot", "plot --kind scatter --log y", "plot --kind image", "spectrogram --rate 8k"])
def test_a_chart_in_tiles_is_the_same(gpukit, rig, where, words):
    tool = rig if where == "fake" else gpukit
    x = np.cumsum(random((3_000_000, 2)), axis=0)
    job = [*words.split(), x, "--backend", "cpu" if where == "cpu" else "gpu"]
    whole = pixels(tool, *job)
    assert (pixels(tool, *job, *limit_for(where, 10000)) == whole).all()
    assert tool.report["pieces"] > 1 or "image" in words
    assert tool.report["outputs"][0]["shape"] == [640, 1280, 3]


def test_a_sound_has_time_and_a_legend(gpukit):
    wavfile.write(gpukit.folder / "a.wav", 8000, np.c_[np.full(800, 0.5), np.full(800, -0.25)].astype("float32"))
    plot = Svg(gpukit, "plot", "a.wav")
    assert {"Time (ms)", "Amplitude", "channel 0", "channel 1"} <= set(plot.texts)
    np.testing.assert_allclose([line[-1] for line in plot.lines()], [[100, 0.5], [100, -0.25]], rtol=0.01)
    page = pixels(gpukit, "plot", "a.wav")[:, 500]
    heights = [np.flatnonzero(is_of(page, colour)).mean() + 0.5 for colour in (BLUE, ORANGE)]
    assert plot.scale("y")(heights) == pytest.approx([0.5, -0.25], abs=0.003)
    assert {"real", "imaginary", "Time (s)"} <= set(Svg(gpukit, "plot", random(50, "complex64"), "--rate", 2).texts)


@backends
def test_a_heat_map(gpukit, backend):
    a = np.zeros((3000, 3000), "float32")
    a[750, 2250], a[:100, :100] = 1, np.nan
    job = [
        "plot",
        a,
        "--colormap",
        "grey",
        "--range",
        "0,2",
        "--dims",
        "YX",
        "--spacing",
        "0.5,0.5um",
        "--backend",
        backend,
    ]
    plot = Svg(gpukit, *job)
    assert {"X (um)", "Y (um)", "2"} <= set(plot.texts)
    image = plot.root.find(".//{*}image")
    cells = np.asarray(
        Image.open(io.BytesIO(base64.b64decode(image.get("{http://www.w3.org/1999/xlink}href").split(",")[1])))
    )
    left, top = int(image.get("x")), int(image.get("y"))
    assert (pixels(gpukit, *job)[top : top + 544, left : left + 544] == cells).all() and (cells[5, 5] == 255).all()
    ((row, column),) = np.argwhere(cells[..., 0] == 128)
    assert (plot.scale("x")(left + column), plot.scale("y")(top + row)) == pytest.approx((1125, 375), abs=5)


@backends
def test_a_spectrum_and_a_histogram_plot_themselves(gpukit, backend):
    x = np.sin(np.arange(50000) * 2 * np.pi / 8) + random(50000) / 10
    job = ["psd", x, "--rate", 8000, "--backend", backend]
    plot = Svg(gpukit, *job, "-o", "a.npy")
    assert {"Frequency (kHz)", "Power density (1/Hz)"} <= set(plot.texts)
    table = np.load(gpukit.folder / "a.npy")
    np.testing.assert_allclose(
        next(plot.lines("y")), np.c_[table["frequency"] / 1e3, np.log10(table["power"])], atol=0.02
    )
    plot = Svg(gpukit, *job, "then", "plot", "--log", "x", "--title", "Hum")
    assert {"Frequency (Hz)", "1k", "Hum"} <= set(plot.texts)
    gpukit.fails(2, *job, "then", "eval", "2 * x", "-o", "b.svg", saying="then plot")

    plot = Svg(gpukit, "histogram", np.repeat([0, 1, 3], [10, 30, 20]), "--bins", 3, "--backend", backend)
    bars = [bar for bar in plot.root.iterfind(".//{*}rect") if bar.get("fill") == "#0072b2"]
    assert plot.scale("y")([float(bar.get("y")) for bar in bars]) == pytest.approx([10, 30, 20], abs=0.2)


@pytest.mark.parametrize("count", [1, 7, 40000])
@pytest.mark.parametrize(
    "values", [[0], [np.nan], [-1.7e308, 1.7e308], [5e-324, 1e-323], [1.7e9, 1.7e9 + 1e-3], [1, 1 + 2e-16]]
)
def test_any_values_can_be_drawn(gpukit, values, count):
    table = np.resize(np.array(values, "float64"), (2, count)).T.copy()
    for more in ("--x 1", "--x 1 --log xy", "--kind image"):
        assert not {"nan", "inf", "-inf"} & set(Svg(gpukit, "plot", table, *more.split(), "-o", "a.png").texts)


def test_ticks_of_a_narrow_range_differ(gpukit):
    plot = Svg(gpukit, "plot", 1.7e9 + np.linspace(0.2, 0.9, 9))
    assert "Value − 1700000000" in plot.texts  # noqa: RUF001
    assert next(plot.lines())[[0, -1], 1] == pytest.approx([0.2, 0.9], abs=0.005)


def test_refusals(gpukit):
    gpukit.write("t.csv", "time,level\n1,2\n")
    for words, saying in [
        (["t.csv"], "needs -o"),
        (["t.csv", "-o", "a.npy"], "needs -o"),
        (["t.csv", "--y", "levle", "-o", "a.png"], "Did you mean level"),
        ([random((4, 4, 4)), "-o", "a.png"], "vector, a table or a matrix"),
        ([random(4), "--kind", "image", "-o", "a.png"], "needs a matrix"),
        ([random((300, 300)), "--kind", "line", "-o", "a.png"], "1 to 255"),
    ]:
        gpukit.fails(2, "plot", *words, saying=saying)
