"""Nothing replaces a file, or skips work, unless that is what was asked for."""

import csv
import json
import os
import re
import resource
import subprocess

import numpy as np
import pytest
import scipy.io
import scipy.sparse
import tifffile
from harness import BINARY, SANITIZED, assert_equal, random, saved
from pictures import encoded, scene
from PIL import Image


def camera_exif():
    exif = Image.Exif()
    exif[306] = "2026:05:01 10:00:00"
    return exif


HOLDING_MORE = {
    "a.npz:x": saved(np.savez, x=np.eye(2), y=np.ones(3)),
    "a.mat:x": saved(scipy.io.savemat, {"x": np.eye(2), "y": np.ones(3)}),
    "text.mat": saved(scipy.io.savemat, {"x": np.eye(2), "who": "me"}),
    "a.npy:p": saved(np.save, np.zeros(3, [("p", "f8"), ("q", "f8")])),
    "twice.npy": 2 * saved(np.save, np.eye(2)),
    "labels.csv": b"name,mass\nann,1.5\nbob,2.5\n",
    "remark.csv": b"# weighed dry\n1.5\n2.5\n",
    "a.mtx": b"%%MatrixMarket matrix array real general\n% from the mill\n1 1\n2\n",
    "pages.tif": saved(tifffile.imwrite, random((5, 8, 8), "uint8"), photometric="minisblack"),
    "camera-model.tif": saved(tifffile.imwrite, random((8, 8)), extratags=[(50844, "d", 92, [1] * 92)]),
    "shot.jpg": encoded(scene(3), "JPEG", exif=camera_exif()),
    "film.webp": encoded(scene(3), "WEBP", save_all=True, append_images=[Image.fromarray(255 - scene(3))]),
}


@pytest.mark.parametrize("word", HOLDING_MORE)
def test_a_file_that_holds_more_is_not_written_over(gpukit, word):
    name = gpukit.write(word.split(":")[0], HOLDING_MORE[word])
    os.symlink(name, gpukit.folder / f"link-{name}")
    for output in (name, f"link-{name}"):
        gpukit.fails(2, "eval", "2 * x", word, "-q", "-o", output, saying="would lose")
    pick = ["--pick", word.split(":")[1]] if ":" in word else []
    assert "would lose" in gpukit.run("batch", name, *pick, "-o", "{name}", "--", "convert", code=1).stderr
    assert (gpukit.folder / name).read_bytes() == HOLDING_MORE[word]


def test_a_file_that_was_read_whole_may_be_written_over(gpukit):
    gpukit.run("eval", "2 * x", gpukit.write("t.csv", "a,b\n1.5,2\n3,4\n"), "-o", "t.csv")
    assert (gpukit.folder / "t.csv").read_text() == "a,b\n3,4\n6,8\n"
    stack = random((3, 2, 8, 9), "uint16")
    gpukit.write("s.tif", saved(tifffile.imwrite, stack, imagej=True))
    gpukit.run("slice", "s.tif", "::-1", "-o", "s.tif")
    assert_equal(tifffile.imread(gpukit.folder / "s.tif"), stack[::-1])


@pytest.mark.parametrize(
    "words",
    [
        ["--history", "b.csv"],
        ["--history", "./x.csv", "-o", "x.csv"],
        ["--x0", "guess.csv", "--history", "guess.csv"],
        ["--history", "t.json", "--trace", "t.json"],
        ["-o", "x.csv", "-o", "./x.csv"],
    ],
)
def test_each_side_file_needs_a_name_of_its_own(gpukit, words):
    files = {gpukit.write(name, "1.5\n2.5\n") for name in ("b.csv", "guess.csv")}
    gpukit.write("a.npz", saved(scipy.sparse.save_npz, scipy.sparse.eye_array(2).tocsr()))
    gpukit.fails(2, "sparse-solve", "a.npz", "b.csv", "--method", "cg", *words, saying="input|a file each|two outputs")
    assert gpukit.files() == {*files, "a.npz"}
    assert (gpukit.folder / "b.csv").read_text() == (gpukit.folder / "guess.csv").read_text() == "1.5\n2.5\n"


def fill(gpukit, names, folder="in"):
    (gpukit.folder / folder).mkdir(exist_ok=True)
    for name in names:
        np.save(gpukit.folder / folder / f"{name}.npy", np.full(2, float(ord(name[-1]))))


def rows(gpukit, name="t.csv"):
    with open(gpukit.folder / name, newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("option", ["--table", "--log"])
def test_a_record_does_not_replace_a_file_in_the_input_folder(gpukit, option):
    fill(gpukit, "a")
    gpukit.fails(2, "batch", "in", option, gpukit.write("in/b.csv", "1.5\n"), "--", "info", saying="is an input")
    for _ in range(2):
        gpukit.run("batch", "in", option, "in/own.csv", "--", "info")


def test_an_output_does_not_replace_what_the_whole_batch_reads(gpukit):
    fill(gpukit, "ak")
    fill(gpukit, "k", "out")
    for command in (["eval", "x - d", "d=out/k.npy"], ["convolve", "--kernel", "out/k.npy"]):
        gpukit.fails(2, "batch", "in", "-o", "out/{name}", "--", *command, saying="whole batch reads")


def test_resuming_by_number_needs_the_same_inputs(gpukit):
    words = ["batch", "in", "-o", "out/{index}.npy", "--skip-existing", "--json", "--", "convert"]
    fill(gpukit, "bc")
    gpukit.run(*words)
    fill(gpukit, "d")
    assert json.loads(gpukit.run(*words).stdout)["result"]["skipped"] == 2
    fill(gpukit, "a")
    gpukit.fails(2, *words, saying="out/0.npy exists.*in/a.npy")


def test_only_finished_work_is_skipped(gpukit):
    fill(gpukit, ["a", "a_1"])
    gpukit.fails(2, "batch", "in", "-o", "in/{name}", "--skip-existing", "--", "convert", saying="its own output")
    gpukit.fails(2, "batch", "in", "-o", "in/{stem}_1.npy", "--skip-existing", "--", "convert", saying="nothing shows")
    gpukit.write("a.csv", "")
    gpukit.run("batch", "in", "-o", "{stem}.csv", "--skip-existing", "--", "convert")
    assert (gpukit.folder / "a.csv").read_text() == "97\n97\n"


def test_a_resumed_batch_keeps_its_figures(gpukit):
    words = ["batch", "in", "-o", "out/{name}", "--table", "t.csv", "--skip-existing", "--", "eval", "max(x)"]
    for name in "bca":
        fill(gpukit, name)
        gpukit.run(*words)
    assert [(row["status"], row["value"]) for row in rows(gpukit)] == [
        ("done", "97"),
        ("skipped", "98"),
        ("skipped", "99"),
    ]


def test_shards_may_share_a_table_and_a_log(gpukit):
    fill(gpukit, "abcdefg")
    words = ["batch", "in", "--table", "t.csv", "--log", "l.jsonl", "-q", "--shard"]
    shards = [gpukit.start(*words, f"{i}/3", "--", "eval", "max(x)") for i in range(3)]
    assert [shard.wait() for shard in shards] == [0, 0, 0]
    assert sorted(int(row["value"]) for row in rows(gpukit)) == list(range(97, 104))
    assert len((gpukit.folder / "l.jsonl").read_text().splitlines()) == 7


def test_a_table_has_every_inputs_columns_and_only_text(gpukit):
    np.save(gpukit.folder / "b.npy", np.ones(5))
    gpukit.run("batch", random((5, 5)), random((5, 2)), "--table", "t.csv", "--", "solve", "_", "b.npy")
    assert [(bool(row["backward_error"]), row["rank"]) for row in rows(gpukit)] == [(True, ""), (False, "2")]
    gpukit.write("\x1b[2J.npy", saved(np.save, np.zeros(1, [("@cmd", "f4"), ("y", "f4")])))
    gpukit.run("batch", "\x1b[2J.npy", "--table", "t.csv", "--", "info")
    assert (rows(gpukit)[0]["input"], rows(gpukit)[0]["fields"]) == ("?[2J.npy", "'@cmd, y")


def test_a_line_that_was_cut_short_leaves_the_log(gpukit):
    fill(gpukit, "ab")
    gpukit.write("l.jsonl", '{"schema": 1, "index": 5}\n{"schema": 1, "ind')
    gpukit.run("batch", "in", "-o", "out/{name}", "--log", "l.jsonl", "--skip-existing", "--", "convert")
    lines = (gpukit.folder / "l.jsonl").read_text().splitlines()
    assert sorted(json.loads(line)["index"] for line in lines) == [0, 1, 5]


def test_no_library_is_looked_for_in_the_current_folder():
    headers = subprocess.run(["objdump", "-p", BINARY], capture_output=True, text=True, check=True).stdout
    folders = re.search(r"R(?:UN)?PATH +(\S+)", headers)[1].split(":")
    assert all(folder.startswith("$ORIGIN/") for folder in folders), folders


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs threads and memory of its own")
def test_work_goes_on_where_no_thread_may_start(gpukit):
    with open(BINARY, "rb") as binary:
        done = subprocess.run(
            ["gpukit", "eval", "sum(i0)", "--shape", "1000000", "--backend", "cpu"],
            executable=f"/proc/self/fd/{binary.fileno()}",
            pass_fds=[binary.fileno()],
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NPROC, (1, 1)),
            env={"LD_LIBRARY_PATH": os.environ.get("LD_LIBRARY_PATH", "/lib")},
            capture_output=True,
            check=False,
            **({"user": 65534} if os.getuid() == 0 else {}),
        )
    if b"shared libraries" in done.stderr:
        pytest.skip("another user cannot read this bundle's libraries")
    assert (done.returncode, done.stdout) == (0, b"499999500000\n"), done.stderr


@pytest.mark.skipif(SANITIZED, reason="the sanitizer needs threads and memory of its own")
def test_a_mapped_input_that_shrinks(gpukit):
    np.lib.format.open_memmap(gpukit.folder / "a.npy", "w+", "float32", (1 << 28,))
    job = gpukit.alone().start(
        *["eval", "argmax(exp(sin(x)))", "a.npy", "--threads", 1, "--backend", "cpu"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (1 << 29, 1 << 29)),
    )
    with open(f"/proc/{job.pid}/maps") as maps:
        while job.poll() is None and maps.seek(0) == 0 and "a.npy" not in maps.read():
            pass
    os.truncate(gpukit.folder / "a.npy", 0)
    assert b"became shorter" in job.communicate()[1]
    assert job.returncode == 1
