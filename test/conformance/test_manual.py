"""The manual's commands run, and its links lead somewhere."""

import re
import shutil
import subprocess

import numpy as np
import pytest
from harness import ROOT, assert_close, backends, random, wide


def run_lines(tool, lines):
    assert len(lines) > 5
    script = "\n".join(lines)
    done = subprocess.run(
        ["bash", "-eo", "pipefail", "-xc", script],
        cwd=tool.folder,
        env=tool.environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr[-1000:]


@backends
@pytest.mark.slow
def test_the_tutorial(gpukit, backend):
    shutil.copytree(ROOT / "data", gpukit.folder / "data")
    text = (ROOT / "docs/tutorial.md").read_text()
    lines = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines()
    run_lines(gpukit, [line for line in lines if backend == "gpu" or not line.endswith("# GPU")])
    m, product = (np.load(gpukit.folder / name) for name in ("m.npy", "c.npy" if backend == "gpu" else "product.npy"))
    assert_close(product, wide(m) @ m)
    assert re.search(r"```cpp\n(.*?)```", text, re.DOTALL)[1] in (ROOT / "data/kernels/add.cu").read_text()


def test_the_page_on_recordings(gpukit):
    shutil.copytree(ROOT / "data", gpukit.folder / "data")
    gpukit.write("capture.cu8", random((200_000,), "uint8").tobytes())
    text = (ROOT / "docs/signals.md").read_text()
    run_lines(gpukit, "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).splitlines())
    assert np.load(gpukit.folder / "spectrum.npy").dtype.names == ("frequency", "power")


def test_the_equivalents_of_other_tools_run(gpukit):
    shutil.copytree(ROOT / "data", gpukit.folder, dirs_exist_ok=True)
    shutil.copy(ROOT / "data/scene.png", gpukit.folder / "in.png")
    for seed, name in enumerate("ab"):
        np.save(gpukit.folder / f"{name}.npy", random((30, 30), seed=seed))
    text = (ROOT / "docs/coming-from.md").read_text().split("## NVIDIA")[0]
    run_lines(gpukit, re.findall(r"\| `(gpukit .*)` \|", text))


@pytest.mark.skipif(not (ROOT / "README.md").exists(), reason="a bundle has no README")
def test_links():
    pages = list((ROOT / "docs").glob("*.md"))
    for page in [ROOT / "README.md", *pages]:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]+)#?([^)]*)\)", page.read_text()):
            assert (page.parent / target).exists(), (page, target)
            headings = (page.parent / target).read_text().lower().replace("'", "") if anchor else ""
            assert not anchor or f"# {anchor.replace('-', ' ')}\n" in headings, (page, anchor)
    assert all(f"(docs/{page.name})" in (ROOT / "README.md").read_text() for page in pages)
