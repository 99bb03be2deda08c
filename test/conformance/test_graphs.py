"""Named values, several outputs, and what a batch does with them."""

import io
import json

import numpy as np
import pytest
import scipy.io
from harness import assert_close, assert_equal, backends, random, wide
from PIL import Image
from scipy import ndimage


def load(gpukit, name):
    return np.load(gpukit.folder / name)


def save(gpukit, name, array):
    (gpukit.folder / name).parent.mkdir(exist_ok=True)
    np.save(gpukit.folder / name, array)
    return name


def words(text):
    return text.split()


@backends
def test_a_difference_of_gaussians(gpukit, backend):
    a = random((70, 90))
    save(gpukit, "a.npy", a)
    chain = "convolve a.npy --kernel gaussian:1 --as fine then convolve a.npy --kernel gaussian:4 then eval fine-x"
    expected = ndimage.gaussian_filter(wide(a), 1) - ndimage.gaussian_filter(wide(a), 4)
    assert_close(gpukit.array(*words(chain), "--backend", backend, "--verify"), expected, "float32")
    assert gpukit.report["transfers"]["uploads"] == (backend == "gpu")


@pytest.mark.parametrize(
    "rest, expected",
    [
        ("transpose", lambda t, a: t.T),  # it lacks an input
        ("eval x+1", lambda t, a: t + 1),
        ("eval t+x a.npy", lambda t, a: t + a),
        ("eval t*y y=_", lambda t, a: t * t),
        ("matmul a.npy", lambda t, a: t @ a),
        ("matmul a.npy _", lambda t, a: a @ t),
        ("matmul a.npy a.npy then matmul t", lambda t, a: a @ a @ t),
        ("slice 1:", lambda t, a: t[1:]),
        ("stack a.npy t", lambda t, a: np.stack([a, t])),
        ("gen ones --shape 4x4 then eval x+t", lambda t, a: t + 1),
        ("convolve a.npy --kernel t --border wrap", lambda t, a: ndimage.convolve(a, t, mode="wrap")),
        ("select x>0 a.npy then eval sum(x)+t", lambda t, a: a[a > 0].sum() + t),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_who_takes_a_named_result(card, rest, expected):
    a = random((4, 4), "float64")
    save(card, "a.npy", a)
    assert_close(card.array(*words(f"transpose a.npy --as t then {rest} --backend gpu")), expected(a.T, a))


def test_a_name_hides_a_file_but_for_its_path(gpukit):
    gpukit.write("t", "5\n6\n")
    assert gpukit.array("eval", "2*x", "t", "--as", "t", "then", "stack", "t", "./t").tolist() == [[10, 12], [5, 6]]


@pytest.mark.parametrize(
    "chain, message",
    [
        ("transpose a.npy --as t then sort a.npy", "nothing uses the result that is named t"),
        ("transpose a.npy --as t then sort --as t", "--as t is given twice"),
        ("transpose a.npy --as 2t", "'2t' is not a name"),
        ("transpose a.npy --as t then sort -o u=u.npy", "names the result u, but the names are t"),
        ("transpose a.npy --as t then sort -o t=x.npy -o ./x.npy", "given for two outputs"),
        ("transpose a.npy --as t then sort -o t=- -o -", "given for two outputs"),
    ],
)
def test_mistakes_with_names(gpukit, chain, message):
    save(gpukit, "a.npy", random((3, 3)))
    gpukit.fails(2, *words(chain), saying=message)
    assert gpukit.files() == {"a.npy"}


def test_an_equals_sign_in_a_path(gpukit):
    gpukit.run("gen", "ones", "--shape", 2, "-o", "lr=1.npy")
    gpukit.run("gen", "ones", "--shape", 2, "--as", "n", "-o", "./lr=2.npy")
    assert gpukit.files() == {"lr=1.npy", "lr=2.npy"}


def test_a_value_is_rounded_for_its_file_but_not_for_later_stages(card):
    picture = random((40, 50), "uint8")
    card.write("p.png", saved_picture(picture))
    report = card.json(*words("resize p.png --scale 0.7 --as small then eval x -o small=s.npy -o f.npy --backend gpu"))
    exact = card.array(*words("resize p.png --scale 0.7 --dtype float32 --backend gpu"))
    assert_equal(load(card, "f.npy"), exact)
    assert_equal(load(card, "s.npy"), np.rint(exact).clip(0, 255).astype("uint8"))
    assert [(each["path"], each["dtype"]) for each in report["outputs"]] == [("s.npy", "uint8"), ("f.npy", "float32")]
    assert report["outputs"][0]["clipped"] == np.count_nonzero((np.rint(exact) < 0) | (np.rint(exact) > 255))


def saved_picture(array):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, "png")
    return stream.getvalue()


def test_one_result_to_a_picture_and_an_array(gpukit):
    a = random((9, 7))
    gpukit.run("convert", a, "-o", "a.png", "-o", "a.npy", "--range", "0,1")
    assert_equal(load(gpukit, "a.npy"), a)
    assert np.abs(np.asarray(Image.open(gpukit.folder / "a.png")) - a.clip(0, 1) * 255).max() <= 0.501


@pytest.mark.parametrize("name", ["both.npz", "both.mat"])
def test_outputs_share_a_file(gpukit, name):
    a = random((3, 5))
    gpukit.run("transpose", a, "--as", "t", "then", "eval", "2*t", "--as", "d", "-o", f"t={name}", "-o", f"d=./{name}")
    both = (np.load if name.endswith("npz") else scipy.io.loadmat)(gpukit.folder / name)
    assert_equal(both["t"], a.T)
    assert_equal(both["d"], 2 * a.T)


def test_no_output_appears_until_all_are_written(gpukit):
    save(gpukit, "a.npy", np.zeros((3, 3)))
    gpukit.write("t.npy", "old")
    gpukit.fails(3, *words("transpose a.npy --as t then solve t t -o t=t.npy -o x.npy"), saying="singular")
    assert gpukit.files() == {"a.npy", "t.npy"}
    assert (gpukit.folder / "t.npy").read_text() == "old"


def test_explain_runs_nothing(gpukit):
    save(gpukit, "a.npy", random((300, 200)))
    chain = words("sobel a.npy --as e then eval e/max(e) then select x>0.5 then sort -o x.npy --explain")
    text = gpukit.run(*chain, "--host-memory-limit", "100K").stdout.decode()
    assert "1. sobel: cpu" in text and "reads a.npy: 300 x 200 float32" in text and "4. sort: planned when" in text
    plan = gpukit.json(*chain, "--host-memory-limit", "100K")["plan"]
    assert [stage.get("runs") for stage in plan[:2]] == ["in tiles", "in several passes of tiles"]
    assert gpukit.json(*chain)["plan"][0]["runs"] == "whole"
    assert gpukit.files() == {"a.npy"}


def test_explain_does_not_promise_that_a_card_has_room(gpukit):
    plan = gpukit.json(*words("gen normal --shape 2097152x2097152 -o a.npy --explain"))["plan"]
    expected = "in tiles" if plan[0]["backend"] == "cpu" else "whole if the card has room, or else in tiles"
    assert plan[0]["runs"] == expected


def test_a_batch_pairs_files_and_writes_several(gpukit):
    frames = {name: (random((4, 5), seed=i), random((4, 5), seed=i + 9)) for i, name in enumerate("abc")}
    for name, (light, dark) in frames.items():
        save(gpukit, f"raw/{name}.npy", light)
        save(gpukit, f"darks/{name}.npy", dark)
    gpukit.write("raw/notes.txt", "no array")
    batch = "batch raw --include *.npy -o out/{stem}.npy -o clean=clean/{stem}.npy --skip-existing"
    command = "-- eval x-d d=darks/{stem}.npy --as clean then stack clean {input}"
    gpukit.run(*words(f"{batch} {command}"))
    for name, (light, dark) in frames.items():
        assert_equal(load(gpukit, f"clean/{name}.npy"), light - dark)
        assert_equal(load(gpukit, f"out/{name}.npy"), np.stack([light - dark, light]))
    (gpukit.folder / "clean/b.npy").unlink()
    assert json.loads(gpukit.run(*words(f"{batch} --json {command}")).stdout)["result"]["done"] == 1
    gpukit.fails(2, *words(f"batch raw/a.npy -o darks/{{stem}}.npy {command}"), saying="would replace darks/a.npy")


def test_a_kernel_for_each_input(gpukit):
    for i, name in enumerate("ab"):
        save(gpukit, f"in/{name}.npy", np.ones((3, 3)))
        save(gpukit, f"k/{name}.npy", np.full((1, 1), i + 2.0))
    gpukit.run(*words("batch in --gather all.npy --threads 1 -- convolve --kernel k/{stem}.npy"))
    assert load(gpukit, "all.npy")[:, 0, 0].tolist() == [2, 3]


def test_gather_stacks_in_input_order(gpukit):
    arrays = [random((30, 20), seed=i) for i in range(23)]
    for i, array in enumerate(arrays):
        save(gpukit, f"in/{i:02}.npy", array)
    gpukit.run(*words("batch in --gather all.npy --threads 4 --host-memory-limit 40K -- transpose"))
    assert_equal(load(gpukit, "all.npy"), np.stack(arrays).transpose(0, 2, 1))

    save(gpukit, "in/99.npy", random((3, 3)))
    assert "needs the same shape" in gpukit.run(*words("batch in --gather other.npy -- transpose"), code=1).stderr
    assert "other.npy" not in gpukit.files()


def test_gather_joins_tables(gpukit):
    gpukit.write("a.csv", "t,v\n1,5\n2,-1\n")
    gpukit.write("b,=c.csv", "t,v\n3,7\n4,8\n")
    gpukit.run("batch", "a.csv", "b,=c.csv", "--gather", "all.csv", "--", "select", "x.v > 0")
    assert (gpukit.folder / "all.csv").read_text() == 'input,t,v\na.csv,1,5\n"b,=c.csv",3,7\n"b,=c.csv",4,8\n'
    gpukit.run("batch", "a.csv", "--gather", "all.csv", "-o", "new/{stem}.npy", "--", "eval", "2*x", "--index", "t")
    assert (gpukit.folder / "all.csv").read_text() == "input,t,v\na.csv,1,10\na.csv,2,-2\n"
