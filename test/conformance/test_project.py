"""The shape of the source tree and of the manual."""

import re
import subprocess
import sys

import pytest
from harness import BINARY, ROOT

pytestmark = pytest.mark.skipif(not (ROOT / "lib").exists(), reason="a bundle has no sources")

BASE = ["kernels", "core", "system", "device", "arrays", "model"]  # each may include those before it
MAY_INCLUDE = {layer: set(BASE[:i]) for i, layer in enumerate(BASE)} | {
    layer: {*BASE, *others.split()}
    for layer, others in {
        "cuda": "",
        "io": "",
        "engine": "",
        "algebra": "",
        "expr": "",
        "inspect": "cuda",
        "primitives": "cuda",
        "fourier": "cuda primitives",
        "image": "cuda primitives fourier",
        "ops": "cuda expr primitives fourier image algebra",
        "front": "engine io",
        "api": "cuda engine front io ops primitives",
        "cmd": "cuda io engine front inspect ops",
    }.items()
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


@pytest.mark.parametrize("layer", ["engine", "api"])
def test_the_engine_names_no_operation_and_no_format(layer):
    operations = [folder.name for folder in (ROOT / "lib/ops").iterdir() if folder.is_dir()]
    plain_words = {"kernel", "find", "sort", "convert", "compare", "resize", "stack", "measure", "median", "nearest"}
    telling = set(operations) - plain_words
    assert "sobel" in telling
    for path in (ROOT / "lib" / layer).iterdir():
        words = set(re.findall("[A-Z]?[a-z]+", path.read_text()))
        assert not {word.lower() for word in words} & {*telling, "jpeg", "png", "npy", "tiff"}, path


def types_in(text):
    """The qualified names of the types that a file defines for other files to see."""
    scopes = []
    for line in text.splitlines():
        if opened := re.fullmatch(r"namespace ?([\w:]*) \{", line):
            scopes.append(opened[1])
        elif line.startswith("}  // namespace"):
            scopes.pop()
        elif (found := re.match(r"(?:struct|class|enum class) (\w+)(?: final)?(?: \{| : )", line)) and all(scopes):
            yield "::".join([*scopes, found[1]])


def test_no_type_is_defined_twice():
    """The linker would merge the two types' inline functions without a word."""
    homes = {}
    for top in ("cmd", "lib", "kernels"):
        for path in (path for path in (ROOT / top).rglob("*") if path.is_file()):
            for name in types_in(path.read_text()):
                assert homes.setdefault(name, path) == path, name
    assert homes["gpukit::Spec"].name == "spec.hpp"


def test_the_command_reference_is_current():
    fresh = subprocess.run(
        [sys.executable, ROOT / "tools/manual.py", BINARY], capture_output=True, text=True, check=True
    ).stdout
    assert (ROOT / "docs/commands.md").read_text() == fresh, "run: make manual"
