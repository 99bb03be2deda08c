"""Each way to install, tried outside the checkout."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import BINARY, ROOT, SANITIZED, Tool, assert_close, help_of, random, wide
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


def test_every_way_to_install(tmp_path):
    """One test, since each way writes to the build's folder."""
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

    deb, archive = output_of(ROOT / "tools/packages.sh", BUILD, tmp_path).split()
    output_of("dpkg-deb", "-x", deb, tmp_path / "deb")
    assert_works(tmp_path / "deb/usr", tmp_path / "b")
    depends = output_of("dpkg-deb", "-f", deb, "Depends")
    assert all(name in depends for name in ("libpng", "libtiff", "libopenblas", "libhdf5"))
    assert "cuda" not in depends

    shutil.unpack_archive(archive, tmp_path / "any where")
    (top,) = (tmp_path / "any where").iterdir()
    assert_works(top, tmp_path / "c")
    assert f"{top}/bin/../lib/gpukit/libpng" in output_of("ldd", top / "bin/gpukit")
    libraries = {path.name for path in (top / "lib/gpukit").iterdir()}
    assert libraries == {
        line.split()[0] for line in (top / "share/doc/gpukit/licences/SOURCES").read_text().splitlines()
    }
    assert not [name for name in libraries if "jbig" in name or "cuda" in name]


def test_the_version():
    cuda = r"CUDA 1\d\.[\d.]+\narchitectures( (sm|compute)_\d+)+"
    assert re.fullmatch(rf"gpukit 0\.2\.\d+\ncommit (\w+)(-\w+)*\n({cuda}|CPU only)\n", help_of("--version"))
