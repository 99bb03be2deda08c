"""The Python module of the build that is being tested, here and in other interpreters."""

import importlib
import os
import subprocess
import sys

import pytest
from harness import BINARY, ROOT

FOLDER = BINARY.with_name("python")
if not BINARY.with_name("libgpukit.so.0").exists():
    pytest.skip("needs a plain build's folder", allow_module_level=True)

sys.path.insert(0, str(FOLDER))
gk = importlib.import_module("gpukit")
PATH = os.pathsep.join([str(FOLDER), str(ROOT / "test/conformance"), *filter(None, [os.environ.get("PYTHONPATH")])])


def interpreter(code, *arguments, **environment):
    """The words and the environment for a fresh Python that can import the module and the tests."""
    return {
        "args": [sys.executable, "-B", "-c", code, *map(str, arguments)],
        "env": {**os.environ, "PYTHONPATH": PATH, **environment},
        "text": True,
    }


def output_of(code, *arguments, cwd=None, **environment):
    call = interpreter(code, *arguments, **environment)
    done = subprocess.run(**call, cwd=cwd, capture_output=True, timeout=280, check=False)
    assert done.returncode == 0, done.stderr[-2000:]
    return done.stdout
