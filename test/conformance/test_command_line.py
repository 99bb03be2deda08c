import io
import json
import os
import pty
import resource
import shlex
import shutil
import stat
import subprocess

import numpy as np
import pytest
from harness import ROOT, SANITIZED, SPOIL, assert_close, assert_equal, backends, help_of, random, wide
from scipy import ndimage

OPERATIONS = [
    "matmul",
    "solve",
    "transpose",
    "fft",
    "spectrogram",
    "convolve",
    "sobel",
    "rotate",
    "resize",
    "find",
    "mandelbrot",
    "sparse-solve",
    "eval",
    "select",
    "sort",
    "scan",
    "slice",
    "stack",
    "gen",
    "eig",
    "pca",
    "nearest",
    "convert",
    "info",
    "compare",
]
A = random((6, 5))


@pytest.mark.parametrize(
    "command",
    [
        *OPERATIONS,
        "batch",
        "warm",
        "bench",
        *(
            pytest.param(name, marks=pytest.mark.gpu)
            for name in ("kernel", "devinfo", "bandwidth", "doctor", "deviceQuery", "bandwidthTest")
        ),
    ],
)
@pytest.mark.slow
def test_the_examples_in_the_help_run(gpukit, command):
    shutil.copytree(ROOT / "data", gpukit.folder / "data")
    assert f"  {command} " in help_of("--help")
    examples = help_of(command).split("Examples:\n")[1].splitlines()
    assert examples
    for example in examples:
        gpukit.run(*shlex.split(example)[1:])


def test_the_report(gpukit):
    report = gpukit.json("matmul", A, A, "--ta", "--verify", "--repeat", 3, "-o", "c.npy")
    assert {key: report[key] for key in ("schema", "command", "backend", "device", "result")} == {
        "schema": 1,
        "command": "matmul",
        "backend": "cpu",
        "device": None,
        "result": {"arithmetic": "plain"},
    }
    assert report["outputs"] == [{"path": "c.npy", "shape": [5, 5], "dtype": "float32", "clipped": 0}]
    assert list(report["timing_ms"]) == ["startup", "read", "upload", "compute", "download", "write", "total"]
    assert 0 < report["timing_ms"]["compute"] < report["timing_ms"]["total"]
    assert report["verify"]["passed"]
    assert "CPU" in report["reason"]


@pytest.mark.parametrize(
    "arguments, code, kind, saying",
    [
        (["nonsense"], 2, "usage", "no command 'nonsense'"),
        (["transpose", "missing.npy"], 1, "file", "missing.npy: No such file"),
        (["transpose", "."], 1, "file", "folder"),
        (["transpose"], 2, "usage", "takes 1 input"),
        (["transpose", A, "--wrong"], 2, "usage", "--wrong"),
        (["transpose", A, "--dtype", "float"], 2, "usage", "float32"),
        (["transpose", A, "--variant", "best"], 2, "usage", "tiled"),
        (["transpose", A, "--variant", "tiled", "--backend", "cpu"], 2, "usage", "kernel back end"),
        (["sobel", A, "--backend", "library"], 2, "usage", "--backend auto"),
        (["fft", A, "--dtype", "float32"], 2, "usage", "imaginary"),
        (["transpose", A, "-o", "no/where.npy"], 1, "file", "folder does not exist"),
        (["transpose", A, "--threads", "0"], 2, "usage", "--threads"),
        (["info", A, "then", "transpose"], 2, "usage", "must come last"),
        (["info", A, "-o", "x.npy"], 2, "usage", "no array"),
        (["--backend", "cpu", "transpose", A], 2, "usage", "after the command"),
        (["transpose", A, "then", "mandelbrot"], 2, "usage", "takes no input"),
        (["gen", "ones", "--shape", "4000000x4000000"], 1, "memory", "TiB"),
    ],
)
def test_a_failure_is_one_message_and_one_report(gpukit, arguments, code, kind, saying):
    gpukit.fails(code, *arguments, saying=saying)
    assert gpukit.json(*arguments, code=code)["error"]["kind"] == kind


def test_the_result_is_printed_in_full_unless_on_a_terminal(gpukit):
    a = random((40, 30))
    assert_equal(np.loadtxt(io.BytesIO(gpukit.run("transpose", a).stdout), "float32"), a.T)
    master, terminal = pty.openpty()
    assert gpukit.start("transpose", a, stdout=terminal).wait() == 0
    assert b"..." in os.read(master, 1 << 16)


@pytest.mark.parametrize("rows", [2, 500])
def test_a_terminal_is_shown_the_names_of_columns(gpukit, rows):
    table = gpukit.write("a.csv", "mass,speed\n" + "1.5,2.5\n" * rows)
    master, terminal = pty.openpty()
    assert gpukit.start("convert", table, stdout=terminal).wait() == 0
    assert os.read(master, 1 << 16).split()[:3] == [b"mass", b"speed", b"1.5"]
    assert gpukit.run("convert", table).stdout.split()[0] == b"1.5"


@backends
def test_pipes(gpukit, backend):
    a, stream = random((900, 800)), io.BytesIO()
    np.save(stream, a)
    done = gpukit.run("transpose", "-", "-o", "-", "--json", "--timing", "--backend", backend, stdin=stream.getvalue())
    assert_equal(np.load(io.BytesIO(done.stdout)), a.T)
    assert json.loads(done.stderr)["outputs"][0]["path"] == "-"
    assert (
        gpukit.run("transpose", "-", "-o", "-", "--format", "csv", "--backend", backend, stdin=b"1,2\n3,4\n").stdout
        == b"1,3\n2,4\n"
    )


def test_timing_quiet_and_verbose(gpukit):
    assert "compute" in gpukit.run("transpose", A, "--timing", "-o", "t.npy").stderr
    assert gpukit.run("convert", A, "-o", "t.png", "-q").stderr == ""
    assert "clipped" in gpukit.run("convert", A * 1000, "--dtype", "uint8", "-o", "t.npy", "-v").stderr


def test_the_environment_sets_the_backend_and_the_option_wins(rig):
    tool = rig.alone(GPUKIT_BACKEND="gpu")
    assert tool.json("transpose", A)["backend"] == "kernel"
    assert tool.json("transpose", A, "--backend", "cpu")["backend"] == "cpu"
    assert tool.json("info", A)["backend"] == "cpu"


@backends
def test_a_chain_rounds_nothing_on_the_way(gpukit, backend):
    a = random((50, 61), "uint8")
    got = gpukit.array(
        "rotate",
        a,
        "--angle",
        10,
        "then",
        "convolve",
        "--kernel",
        "sharpen",
        "then",
        "sobel",
        "--part",
        "y",
        "--backend",
        backend,
        "--verify",
    )
    turned = ndimage.rotate(wide(a), 10, order=1, mode="grid-constant")
    assert_close(got, ndimage.sobel(turned - ndimage.laplace(turned), 0), "float32")
    assert [(s["command"], s["backend"] == "cpu") for s in gpukit.report["stages"]] == [
        (name, backend == "cpu") for name in ("rotate", "convolve", "sobel")
    ]
    assert gpukit.array("rotate", a, "--angle", 10, "then", "transpose", "--backend", backend).dtype == "uint8"


@backends
def test_the_previous_result_goes_where_the_underscore_is(gpukit, backend):
    b = random((4, 5))
    assert_close(
        gpukit.array("transpose", A, "--dtype", "float64", "then", "matmul", b, "_", "--backend", backend),
        wide(b) @ wide(A).T,
        "float64",
    )


def test_a_chain_of_three_uploads_once_and_downloads_once(card):
    report = card.json(
        "convolve", A, "--kernel", "box:3", "then", "sobel", "then", "transpose", "--backend", "gpu", "-o", "t.npy"
    )
    assert report["transfers"] == {"uploads": 1, "downloads": 1}
    if "RIG_DEVICES" in card.environment:
        assert (card.folder / ".journal").read_text().splitlines() == ["0 start 0", "0 upload 120", "0 download 120"]


def test_a_small_job_does_not_touch_cuda(gpukit, rig):
    assert rig.json("matmul", A, A, "--ta")["backend"] == "cpu"
    assert not (rig.folder / ".journal").exists()
    loaded = gpukit.alone(LD_DEBUG="libs").run("matmul", A, A, "--ta").stderr
    assert "libc.so" in loaded
    assert not any(name in loaded for name in ("libcuda", "libcublas", "libopenblas"))


@pytest.mark.slow
def test_only_auto_falls_back(rig):
    job = ["matmul", random((512, 512)), "in1.npy", "--repeat", 300, "--threads", 1, "--json", "-o", "c.npy"]
    broken = rig.alone(RIG_DEVICES="0")
    report = broken.json(*job)
    assert (report["backend"], report["reason"]) == ("cpu", "no usable GPU: the rig has none.")
    assert broken.json("matmul", "in1.npy", "in1.npy", "--backend", "gpu", code=4)["error"]["kind"] == "no_gpu"


def test_verify_refuses_a_wrong_result(rig):
    report = rig.json("probe", np.array([SPOIL, 1.0]), "--verify", "-o", "x.npy", code=3)
    assert report["verify"] == {"passed": False, "error": 1, "tolerance": 0, "checked": 2, "total": 2}
    assert "x.npy" not in rig.files()


def test_an_output_replaces_its_target_whole_or_not_at_all(gpukit):
    target = gpukit.folder / "old.npy"
    big = random((300, 300))
    np.save(target, big)
    target.chmod(0o640)
    (gpukit.folder / "link.npy").symlink_to("old.npy")
    for name in ("old.npy", "new.csv"):
        gpukit.fails(
            1,
            "transpose",
            "old.npy",
            "-o",
            name,
            saying=f"cannot write {name}",
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        )
    assert_equal(np.load(target), big)
    gpukit.run("transpose", "old.npy", "-o", "link.npy")
    assert_equal(np.load(target), big.T)
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert gpukit.files() == {"old.npy", "link.npy"}
    assert (gpukit.folder / "link.npy").is_symlink()


def test_devices_and_closed_pipes(gpukit):
    gpukit.run("transpose", A, "-o", "/dev/null")
    gpukit.fails(1, "transpose", A, "-o", "/dev/full", saying="No space left")
    process = gpukit.start("gen", "ones", "--shape", "1000x1000", stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    process.stdout.close()
    assert b"Broken pipe" in process.stderr.read()
    assert process.wait() == 1


def test_info(gpukit):
    a = random((400, 300), "float64")
    a[0, :3] = [np.nan, np.inf, -np.inf]
    finite = a[np.isfinite(a)]
    result = gpukit.json("info", a)["result"]
    assert (result["shape"], result["dtype"], result["nan"], result["inf"]) == ([400, 300], "float64", 1, 2)
    assert [result[key] for key in ("min", "max", "mean", "std")] == pytest.approx(
        [finite.min(), finite.max(), finite.mean(), finite.std()]
    )
    assert gpukit.json("gen", "poisson", "--shape", 4, "then", "info")["result"]["mean"] == pytest.approx(2 / 16)


@pytest.mark.parametrize(
    "a, b, options, code",
    [
        ([1.0, 100], [1.0, 100 + 1e-9], [], 0),
        ([1.0, 100], [1.0, 100 + 1e-7], [], 3),
        (np.float32([1, 100]), [1.005, 100], [], 0),
        (np.float32([1, 100]), [1.005, 100], ["--elementwise"], 3),
        ([1.0, np.nan], [1.0, np.nan], [], 0),
        ([1.0, np.nan], [1.0, 2], ["--atol", "9"], 3),
        ([np.inf, 1], [np.inf, 2], [], 3),
        ([2**60], [2**60 + 1], [], 3),
        ([1, 2], [1, 3], ["--atol", "1"], 0),
        ([1, 2], [[1], [2]], [], 0),
        ([1, 2], [1, 2, 3], [], 3),
        ([1j], [-1j], [], 3),
    ],
)
def test_compare(gpukit, a, b, options, code):
    assert gpukit.json("compare", np.array(a), np.array(b), *options, code=code)["result"]["match"] == (code == 0)


def test_an_early_output_and_two_backends_are_refused(gpukit):
    gpukit.fails(
        2, "transpose", A, "-o", "a.npy", "then", "transpose", "-o", "b.npy", saying="write --as NAME and -o NAME=a.npy"
    )
    gpukit.fails(2, "transpose", A, "--backend", "gpu", "then", "transpose", "--backend", "cpu", saying="two values")


@pytest.mark.skipif(SANITIZED, reason="AddressSanitizer needs an unlimited address space")
@pytest.mark.parametrize("mebibytes", [150, 400, 1000])
def test_matmul_under_a_limit_on_address_space(gpukit, mebibytes):
    a, limit = random((600, 600)), (mebibytes << 20,) * 2
    gpukit.run(
        "matmul", a, a, "--threads", 4, "-o", "c.npy", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, limit)
    )
    assert_close(np.load(gpukit.folder / "c.npy"), wide(a) @ wide(a))


@pytest.mark.parametrize(
    "words, meant",
    [
        (["matmull"], "matmul"),
        (["sparse"], "sparse-solve"),
        (["devicequery"], "deviceQuery"),
        (["sobel", A, "then", "rotaet"], "rotate"),
        (["rotate", A, "--angle", 5, "--keepsize"], "--keep-size"),
        (["rotate", A, "--angel", 5], "--angle"),
        (["fft", A, "--bakend=cpu"], "--backend"),
        (["bandwidth", "--swep"], "--sweep"),
    ],
)
def test_a_mistyped_word_gets_the_nearest(gpukit, words, meant):
    gpukit.fails(2, *words, saying=f"Did you mean {meant}\\?")


def test_a_trace_has_each_phase_within_its_stage(rigged_card):
    rigged_card.run(
        "batch", A, A, "-o", "o/{name}", "--backend", "gpu", "--trace", "t.json", "--", "sobel", "then", "transpose"
    )
    events = [
        event for event in json.loads((rigged_card.folder / "t.json").read_text())["traceEvents"] if event["ph"] == "X"
    ]
    assert {"in1.npy", "in2.npy", "startup", "read", "upload", "compute", "download", "write"} < {
        e["name"] for e in events
    }
    for work in (event for event in events if event["name"] == "compute"):
        around = {
            e["name"]
            for e in events
            if e["tid"] == work["tid"] and e["ts"] <= work["ts"] and work["ts"] + work["dur"] <= e["ts"] + e["dur"]
        }
        assert around & {"sobel", "transpose"}
    rigged_card.run("probe", np.array([SPOIL, 1.0]), "--verify", "--trace", "failed.json", code=3)
    assert "verify" in (rigged_card.folder / "failed.json").read_text()


def test_a_trace_whose_name_is_forgotten_does_not_take_an_inputs(gpukit):
    np.save(gpukit.folder / "a.npy", A)
    gpukit.fails(2, "stack", "--trace", "a.npy", "a.npy", saying=r"end in \.json")
    assert_equal(np.load(gpukit.folder / "a.npy"), A)
