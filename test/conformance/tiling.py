"""For the tests that compare a command's tiled result with its whole one."""

import pytest
from harness import assert_equal

places = pytest.mark.parametrize("where", ["cpu", "fake", pytest.param("gpu", marks=pytest.mark.gpu)])


def limit_for(where, kibibytes):
    return ["--host-memory-limit", f"{2 * kibibytes}K"] if where == "cpu" else ["--memory-limit", f"{kibibytes}K"]


def in_tiles(gpukit, rig, where, *words, kibibytes=150):
    tool = rig if where == "fake" else gpukit
    tiled = tool.array(
        *words, "--backend", "cpu" if where == "cpu" else "gpu", *limit_for(where, kibibytes), "--verify"
    )
    assert tool.report["pieces"] > 1
    return tiled


def assert_tiles_agree(gpukit, rig, where, *words, kibibytes=150):
    whole = (rig if where == "fake" else gpukit).array(*words, "--backend", "cpu" if where == "cpu" else "gpu")
    assert_equal(in_tiles(gpukit, rig, where, *words, kibibytes=kibibytes), whole)
