import csv
import json
import os
import pty
import signal
import subprocess

import numpy as np
import pytest
from harness import LINGER, POISON, assert_close, assert_equal, backends, random, wait_until, wide
from scipy import ndimage


def populate(tool, names, shape=(4, 5)):
    arrays = {}
    for seed, name in enumerate(names):
        (tool.folder / name).parent.mkdir(parents=True, exist_ok=True)
        arrays[name] = random(shape, seed=seed)
        np.save(tool.folder / name, arrays[name])
    return arrays


def numbered(count):
    return [f"in/{i:03}.npy" for i in range(count)]


def log_of(tool, name="log.jsonl"):
    return sorted(map(json.loads, (tool.folder / name).read_text().splitlines()), key=lambda line: line["index"])


def outputs(tool):
    return {name for name in tool.files() if name.startswith("out/")}


@backends
def test_a_chain_over_inputs_of_several_shapes(gpukit, backend):
    arrays = populate(gpukit, numbered(20), (33, 41)) | populate(gpukit, ["in/005b.npy"], (700, 900))
    done = gpukit.run(
        "batch",
        "in",
        "-o",
        "out/deep/{stem}.npy",
        "--log",
        "log.jsonl",
        "--backend",
        backend,
        "--threads",
        4,
        "--",
        "convolve",
        "--kernel",
        "box:3",
        "then",
        "sobel",
        "--part",
        "x",
    )
    assert "21 done, 0 skipped, 0 failed" in done.stderr
    for name, a in arrays.items():
        assert_close(
            np.load(gpukit.folder / "out/deep" / name[3:]), ndimage.sobel(ndimage.uniform_filter(wide(a), 3), 1)
        )
    assert [(line["input"], line["status"], line["backend"] == "cpu") for line in log_of(gpukit)] == [
        (name, "done", backend == "cpu") for name in sorted(arrays)
    ]


def test_an_input_that_does_not_change_is_uploaded_once(card):
    arrays, b = populate(card, numbered(6)), random((3, 4))
    card.run("batch", "in", "-o", "out/{name}", "--log", "log.jsonl", "--", "matmul", b, "_", "--backend", "gpu")
    assert sum(line["transfers"]["uploads"] for line in log_of(card)) == 7
    assert_close(np.load(card.folder / "out/005.npy"), wide(b) @ arrays["in/005.npy"])


@pytest.mark.parametrize(
    "inputs, template, expected",
    [
        (["in"], "out/{index}-{name}", ["0-a.npy", "1-b.npy"]),
        (["in/", "--recursive"], "out/{dir}/{stem}.npy", ["a.npy", "b.npy", "sub/a.npy"]),
        (["in/*/*.npy"], "out/{dir}/{{{stem}}}.npy", ["sub/{a}.npy"]),
        (["in/b.npy", "in/a.npy"], "out/{index}{stem}.npy", ["0b.npy", "1a.npy"]),
    ],
)
def test_inputs_and_templates(gpukit, inputs, template, expected):
    populate(gpukit, ["in/b.npy", "in/a.npy", "in/sub/a.npy", "in/.hidden.npy"])
    gpukit.run("batch", *inputs, "-o", template, "--", "transpose")
    assert outputs(gpukit) == {f"out/{name}" for name in expected}


NAMES = [
    "a b.npy",
    "-rf.npy",
    "q\"u'o,te.npy",
    "{stem}{index}.npy",
    "new\nline.npy",
    "$(touch x);*.npy",
    "=1+1.npy",
    "[a,b].npy",
    "caf\udce9.npy",
]


@pytest.mark.parametrize("source", ["folder", "list", "words"])
def test_a_name_is_only_ever_data(gpukit, source):
    arrays = populate(gpukit, NAMES)
    inputs = {
        "folder": ["."],
        "list": ["--from", "-", "--null"],
        "words": [f"./{n}" if n[0] == "-" else n for n in NAMES],
    }[source]
    listing = b"".join(os.fsencode(name) + b"\0" for name in NAMES)
    gpukit.run(
        "batch", *inputs, "-o", "out/{name}", "--log", "log.jsonl", "--table", "t.csv", "--", "transpose", stdin=listing
    )
    for name, a in arrays.items():
        assert_equal(np.load(gpukit.folder / "out" / name), a.T)
    assert len(log_of(gpukit)) == len(NAMES)
    with open(gpukit.folder / "t.csv", newline="", errors="surrogateescape") as table:
        cells = [row["input"] for row in csv.DictReader(table)]
    assert sorted(map(os.path.normpath, cells)) == sorted(NAMES)
    assert not any(cell[0] in "=+-@" for cell in cells)


def test_a_list_as_windows_saves_it(gpukit):
    populate(gpukit, numbered(2))
    gpukit.run(
        "batch",
        "--from",
        "-",
        "-o",
        "out/{name}",
        "--",
        "transpose",
        stdin=b"\xef\xbb\xbfin/000.npy\r\n\r\nin/001.npy\r\n",
    )
    assert len(outputs(gpukit)) == 2


def test_a_bad_file_fails_alone(gpukit):
    populate(gpukit, numbered(5))
    (gpukit.folder / "in/000.npy").write_bytes(b"\x93NUMPY")
    np.save(gpukit.folder / "in/003.npy", np.zeros(3))
    done = gpukit.run(
        "batch", "in", "gone.npy", "-o", "out/{name}", "--log", "log.jsonl", "--json", "--", "sobel", code=1
    )
    assert all(name in done.stderr for name in ("in/000.npy", "in/003.npy", "gone.npy"))
    assert outputs(gpukit) == {"out/001.npy", "out/002.npy", "out/004.npy"}
    assert [line.get("error", {}).get("kind") for line in log_of(gpukit)] == ["file", None, None, "usage", None, "file"]
    assert json.loads(done.stdout)["result"]["failed"] == 3


def test_a_table_has_a_row_an_input_in_order(gpukit):
    arrays = populate(gpukit, numbered(30))
    (gpukit.folder / "in/000.npy").write_bytes(b"")
    gpukit.run("batch", "in", "--table", "t/info.csv", "--threads", 4, "--", "info", code=1)
    rows = list(csv.DictReader((gpukit.folder / "t/info.csv").read_text().splitlines()))
    assert [row["input"] for row in rows] == list(arrays)
    assert rows[0]["status"] == "failed"
    assert [float(row["max"]) for row in rows[1:]] == [a.max() for a in arrays.values()][1:]
    vectors = populate(gpukit, ["v/1.npy", "v/2.npy"], (5,))
    gpukit.run("batch", "v", "--table", "dot.csv", "--", "matmul", np.ones(5))
    assert [
        float(row["value"]) for row in csv.DictReader((gpukit.folder / "dot.csv").read_text().splitlines())
    ] == pytest.approx([wide(v).sum() for v in vectors.values()])


@pytest.mark.parametrize(
    "arguments, saying",
    [
        (["in", "-r", "-o", "out/{stem}.npy"], "both be written to out/a.npy"),
        (["in", "-o", "out/x.npy"], "both be written"),
        (["in", "link", "-o", "{dir}/{name}"], "both be written"),
        (["in", "-o", "in/{stem}2.npy"], "would replace in/a2.npy"),
        (["in", "-o", "out/{base}.npy"], "{base}"),
        (["in", "-o", "out/{stem}.xyz"], "--format"),
        (["in"], "somewhere to go"),
        (["in", "-o", "out/{name}", "--shard", "2/2"], "I/N"),
        (["in/a.npy", "--log", "in/a.npy"], "is an input"),
        (["in", "-o", "in/{stem}2.npy", "--shard", "0/2"], "would replace in/a2.npy"),
        (["in", "-o", "out/{stem}.csv", "--table", "out/a.csv"], "is an output"),
        (["in", "--log", "both", "--table", "both"], "a file each"),
        (["in", "-o", "in/{index}.npy", "--skip-existing"], "outside the input folder"),
    ],
)
def test_refusals_come_before_any_work(gpukit, arguments, saying):
    populate(gpukit, ["in/a.npy", "in/a2.npy", "in/sub/a.npy"])
    (gpukit.folder / "link").symlink_to("in")
    before = gpukit.files()
    gpukit.fails(2, "batch", *arguments, "--", "transpose", saying=saying)
    assert gpukit.files() == before


def test_outputs_beside_the_inputs_are_not_taken_for_inputs(gpukit):
    populate(gpukit, numbered(5))
    for shard in ("0/2", "1/2", "0/1"):
        gpukit.run(
            "batch",
            "in",
            "-o",
            "in/{stem}_t.npy",
            "--log",
            "in/log.jsonl",
            "--shard",
            shard,
            "--skip-existing",
            "--",
            "transpose",
        )
    assert len(gpukit.files()) == 11
    assert [line["status"] for line in log_of(gpukit, "in/log.jsonl")] == ["done", "skipped"] * 5


def test_a_poisoned_gpu_lets_no_later_input_pass(rigged_card):
    populate(rigged_card, numbered(8))
    np.save(rigged_card.folder / "in/003.npy", np.full(3, POISON, np.float32))
    done = rigged_card.run(
        "batch",
        "in",
        "-o",
        "out/{name}",
        "--log",
        "log.jsonl",
        "--threads",
        1,
        "--backend",
        "gpu",
        "--",
        "probe",
        code=1,
    )
    assert [line["status"] for line in log_of(rigged_card)] == ["done"] * 3 + ["failed"] * 5
    assert len(outputs(rigged_card)) == 3
    assert "--skip-existing" in done.stderr


def test_no_gpu_stops_the_batch(rig):
    populate(rig, numbered(4))
    rig.alone(RIG_DEVICES="0").fails(
        4, "batch", "in", "-o", "out/{name}", "--backend", "gpu", "--", "transpose", saying="no usable GPU"
    )


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_batch_leaves_whole_files_and_can_go_on(rig, sent):
    arrays = populate(rig, numbered(8))
    np.save(rig.folder / "in/005.npy", np.full(3, LINGER, np.float32))
    command = ["batch", "in", "-o", "out/{name}", "--threads", 2, "--skip-existing", "--json"]
    process = rig.start(
        *command,
        "--",
        "probe",
        stdout=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    wait_until(lambda: len(outputs(rig)) == 7)
    process.send_signal(sent)
    assert process.wait(10) == -sent
    assert outputs(rig) == {f"out/{i:03}.npy" for i in range(8) if i != 5}
    np.save(rig.folder / "in/005.npy", arrays["in/005.npy"])
    assert json.loads(rig.run(*command, "--", "probe").stdout)["result"]["skipped"] == 7
    for name, a in arrays.items():
        assert_equal(np.load(rig.folder / "out" / name[3:]), a)


def test_killed_in_mid_write(gpukit):
    arrays = populate(gpukit, numbered(12), (300, 300))
    process = gpukit.alone().start("batch", "in", "-o", "out/{stem}.csv", "--threads", 3, "--", "transpose")
    wait_until(lambda: outputs(gpukit))
    process.kill()
    process.wait()
    for name in outputs(gpukit):
        assert_equal(np.loadtxt(gpukit.folder / name, delimiter=","), wide(arrays[f"in/{name[4:-4]}.npy"]).T)


@pytest.mark.parametrize("devices", ["0,1", "all"])
def test_inputs_are_spread_over_fake_cards(rig, devices):
    populate(rig, numbered(10))
    rig.run(
        "batch",
        "in",
        "-o",
        "out/{name}",
        "--log",
        "log.jsonl",
        "--devices",
        devices,
        "--threads",
        1,
        "--backend",
        "gpu",
        "--",
        "transpose",
    )
    assert {line["device_index"] for line in log_of(rig)} == {0, 1}
    assert len(outputs(rig)) == 10


def test_one_card_listed_twice_under_a_tight_limit(card):
    arrays = populate(card, numbered(12), (100, 100)) | populate(card, ["in/005b.npy"], (300, 300))
    card.run(
        "batch",
        "in",
        "-o",
        "out/{name}",
        "--devices",
        "0,0",
        "--threads",
        6,
        "--memory-limit",
        "200K",
        "--backend",
        "gpu",
        "--",
        "transpose",
    )
    for name, a in arrays.items():
        assert_equal(np.load(card.folder / "out" / name[3:]), a.T)


def test_progress_appears_only_on_a_terminal(gpukit):
    populate(gpukit, numbered(2))
    os.mkfifo(gpukit.folder / "slow")
    master, terminal = pty.openpty()
    process = gpukit.start(
        "batch", "slow", "in", "-o", "out/{stem}.npy", "--threads", 1, "--", "transpose", stderr=terminal
    )
    subprocess.run("(sleep 0.3; cat in/000.npy) > slow", shell=True, cwd=gpukit.folder, check=True)
    assert process.wait() == 0
    shown = os.read(master, 1 << 16)
    assert b"1/3" in shown
    assert b"left" in shown
    assert "\r" not in gpukit.run("batch", "in", "-o", "out/{name}", "--", "transpose").stderr


def test_a_log_replaces_no_file_that_the_batch_reads_or_that_it_never_uses(gpukit):
    populate(gpukit, numbered(2))
    (gpukit.folder / "k.csv").write_text("1,2")
    gpukit.fails(2, "batch", "in", "--log", "k.csv", "--", "convolve", "--kernel=k.csv", saying="is an input")
    gpukit.fails(1, "batch", "in", "--log", "k.csv", "--", "matmul", "gone.npy", saying="gone.npy")
    assert (gpukit.folder / "k.csv").read_text() == "1,2"


def test_include_ignores_case_and_must_match(gpukit):
    (gpukit.folder / "in").mkdir()
    for name in ("a.csv", "B.CSV", "c.txt"):
        gpukit.write(f"in/{name}", "1,2\n3,4\n")
    job = ["-o", "out/{stem}.npy", "--", "transpose"]
    gpukit.fails(1, "batch", "in", "--include", "*.tif", *job, saying="no file matches --include")
    (gpukit.folder / "in/more").mkdir()
    assert "left out 1 subfolder" in gpukit.run("batch", "in", "--include", "*.{tif,csv}", *job).stderr
    assert sorted(path.name for path in (gpukit.folder / "out").iterdir()) == ["B.npy", "a.npy"]


@pytest.mark.parametrize(
    ("inputs", "field"), [(["x/a.csv", "x/a.txt"], "{name}"), ([".", "-r"], "{dir}"), (["x", "y"], "{index}")]
)
def test_a_clash_names_a_field_that_tells_the_files_apart(gpukit, inputs, field):
    for folder in "xy":
        (gpukit.folder / folder).mkdir()
        gpukit.write(f"{folder}/a.csv", "1,2\n3,4\n")
    said = gpukit.run("batch", *inputs, "-o", "out/{stem}.npy", "--", "transpose", code=2).stderr
    assert f"Put {field} in -o" in said
