"""An installation from the source, tried outside the checkout. test/packages.sh tries the packages."""

import re
import subprocess

import numpy as np
import pytest
from harness import BINARY, SANITIZED, Tool, assert_close, help_of, random, wide
from PIL import Image

BUILD = BINARY.parent
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(
        SANITIZED or not (BUILD / "cmake_install.cmake").exists(), reason="needs a plain build's folder"
    ),
]


def output_of(*words, **options):
    return subprocess.run(words, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


def assert_works(prefix, folder):
    folder.mkdir()
    tool = Tool(folder, prefix / "bin/gpukit", GPUKIT_WARM="")
    a = random((300, 300), "float64")
    assert_close(tool.array("matmul", a, a), a @ a)
    assert_close(tool.array("fft", a, "then", "eval", "abs(x)"), np.abs(np.fft.fft2(a)))
    scene = prefix / "share/gpukit/data/scene.png"
    for name in ("t.png", "t.tif", "t.webp", "t.npz", "t.mat73"):
        tool.run("transpose", scene, "-o", name)
        assert (wide(tool.array("convert", name)) == np.asarray(Image.open(scene)).swapaxes(0, 1)).all()
    assert tool.json("sparse-solve", prefix / "share/gpukit/data/plate.mtx")["result"]["converged"]
    assert tool.json("info", prefix / "share/gpukit/data/chirps.wav")["result"]["sample_rate"] > 0
    assert output_of(prefix / "libexec/gpukit/bandwidthTest", "--help") == help_of("bandwidthTest")
    assert [path.name for path in (prefix / "bin").iterdir()] == ["gpukit"]
    assert (prefix / "share/doc/gpukit/licences/libeigen3-dev.txt").stat().st_size > 0


def assert_documented(share):
    assert re.findall(r"^\d$", (share / "man/man1/gpukit.1").read_text(), re.MULTILINE) == list("01234")
    for command in re.findall(r"^  (\S+)  ", help_of("--help"), re.MULTILINE):
        words = ["groff", "-man", "-ww", "-Tascii", "-P-cbu", "-rLL=300n", share / f"man/man1/gpukit-{command}.1"]
        done = subprocess.run(words, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        assert set(re.findall(r"--[a-z-]+", help_of(command))) == set(re.findall(r"--[a-z-]+", done.stdout))


def completions(share, line):
    words = line.split(" ")
    bash = f'. $0; COMP_WORDS=("$@"); COMP_CWORD={len(words) - 1}; _gpukit; echo "${{COMPREPLY[@]}}"'
    zsh = "compadd() { shift; print -- ${(M)@:#$words[-1]*} }; "
    zsh += f'words=("$@"); CURRENT={len(words)}; f() {{ . $1 }}; f $0'
    yield output_of("bash", "-c", bash, share / "bash-completion/completions/gpukit", *words).split()
    yield output_of("zsh", "-fc", zsh, share / "zsh/site-functions/_gpukit", *words).split()
    fish = output_of(
        "fish",
        "-Nc",
        "source $argv[1]; complete -C $argv[2]",
        share / "fish/vendor_completions.d/gpukit.fish",
        line,
        cwd=share,
    )
    yield [offer.split("\t")[0] for offer in fish.splitlines() if offer.startswith(words[-1])]


def test_an_installation_can_be_moved(tmp_path):
    output_of("cmake", "--install", BUILD, "--prefix", tmp_path / "first")
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert_works(prefix, tmp_path / "a")
    assert_documented(prefix / "share")
    for line, offers in [
        ("gpukit sp", ["sparse-solve", "spectrogram"]),
        ("gpukit sobel a.png then rot", ["rotate"]),
        ("gpukit batch photos -- rotate --ke", ["--keep-size"]),
        ("gpukit rotate a.png --interp bi", ["bicubic", "bilinear"]),
        ("gpukit matmul --variant ten", ["tensor", "tensor-mma"]),
        ("gpukit warm -- gpukit rotate --ke", ["--keep-size"]),
        ("gpukit gen un", ["uniform"]),
    ]:
        assert [sorted(found) for found in completions(prefix / "share", line)] == [offers] * 3, line


def test_the_version():
    cuda = r"CUDA 1\d\.[\d.]+\narchitectures( (sm|compute)_\d+)+"
    assert re.fullmatch(rf"gpukit 0\.2\.\d+\ncommit (\w+)(-\w+)*\n({cuda}|CPU only)\n", help_of("--version"))
