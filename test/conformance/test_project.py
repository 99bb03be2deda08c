"""The shape of the source tree and of the manual."""

import re
import subprocess
import sys

import pytest
from harness import BINARY, ROOT

pytestmark = pytest.mark.skipif(not (ROOT / "lib").exists(), reason="a bundle has no sources")

MAY_INCLUDE = {
    "kernels": set(),
    "core": {"kernels"},
    "cuda": {"kernels", "core"},
    "io": {"kernels", "core"},
    "engine": {"kernels", "core"},
    "inspect": {"kernels", "core", "cuda"},
    "signal": {"kernels", "core", "cuda"},
    "algebra": {"kernels", "core"},
    "expr": {"kernels", "core"},
    "ops": {"kernels", "core", "cuda", "expr", "signal", "algebra"},
    "cmd": {"kernels", "core", "cuda", "io", "engine", "inspect", "ops"},
}


def layer_of(path):
    parts = str(path).split("/")
    return parts[1] if parts[0] == "lib" else parts[0]


def test_dependencies_point_one_way():
    sources = [path for top in ("cmd", "lib", "kernels") for path in (ROOT / top).rglob("*") if path.is_file()]
    assert len(sources) > 100
    for path in sources:
        layer, text = layer_of(path.relative_to(ROOT)), path.read_text()
        assert {layer_of(name) for name in re.findall(r'#include "(.+)"', text)} <= MAY_INCLUDE[layer] | {layer}, path
        assert layer in ("cuda", "kernels") or not re.search(
            r"(?m)^#include <(nvrtc|cu(da|blas|fft|sparse|solver))", text
        ), path
        assert layer == "cmd" or not re.search(r"#include <(CLI|spdlog|iostream)|\b(printf|exit)\(", text), path


def test_the_command_reference_is_current():
    fresh = subprocess.run(
        [sys.executable, ROOT / "tools/manual.py", BINARY], capture_output=True, text=True, check=True
    ).stdout
    assert (ROOT / "docs/commands.md").read_text() == fresh, "run: make manual"
