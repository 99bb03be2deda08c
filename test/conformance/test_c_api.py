"""libgpukit, as a C program and its build tools find it. The Python module's tests cover most of its calls."""

import ctypes
import json
import os
import re
import subprocess

import numpy as np
import pytest
from harness import BINARY, ROOT, assert_close, backends, random
from module import gk, output_of

LIBRARY = BINARY.with_name("libgpukit.so.0")
EXAMPLE = ROOT / "test/api/matmul.c"
PRODUCT = "58 64\n139 154\n"
in_a_checkout = pytest.mark.skipif(not EXAMPLE.exists(), reason="a bundle has no sources")

CMAKE_PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(example C)
find_package(gpukit REQUIRED)
add_executable(matmul "{EXAMPLE}")
target_link_libraries(matmul gpukit::gpukit)
"""


def run(*words, **options):
    return subprocess.run(words, capture_output=True, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "--install", BINARY.parent, "--prefix", folder)
    return folder


@in_a_checkout
@backends
def test_the_example_builds_with_pkg_config(prefix, tmp_path, backend):
    finding = {**os.environ, "PKG_CONFIG_PATH": str(prefix / "lib/pkgconfig")}
    flags = run("pkg-config", "--cflags", "--libs", "gpukit", env=finding).split()
    strict = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    run("cc", *strict, EXAMPLE, *flags, f"-Wl,-rpath,{prefix}/lib", "-o", tmp_path / "matmul")
    assert run(tmp_path / "matmul", backend) == PRODUCT


@in_a_checkout
def test_the_example_builds_with_cmake(prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_PROJECT)
    run("cmake", "-S", tmp_path, "-B", tmp_path / "build", "-G", "Ninja", f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path / "build")
    assert run(tmp_path / "build/matmul") == PRODUCT


@in_a_checkout
def test_the_headers_names_are_exported_and_no_others():
    declared = re.findall(r"^\w.* (gpukit_\w+)\(", (ROOT / "lib/api/gpukit.h").read_text(), re.MULTILINE)
    assert sorted(run("nm", "-D", "--defined-only", "-j", LIBRARY).split()) == sorted(declared)


class Graph:
    """The C calls that the module does not make: several stages, and wrong ones."""

    def __init__(self, **arrays):
        gk.matmul  # noqa: B018, opens the library
        self.c, self.lend, self.held = gk._library, gk._arrays.HOST.lend, []
        self.handle = ctypes.c_void_p()
        self.c.check(self.c.create(self.handle))
        for name, array in arrays.items():
            self.give(name, self.lend(array, self.held))

    def __del__(self):
        self.c.destroy(self.handle)

    def give(self, name, tensor):
        self.c.check(self.c.set_array(self.handle, name.encode(), tensor, None))

    def stage(self, name, operation, *words, **options):
        given = (self.c.Option * len(options))(*((key.encode(), text.encode()) for key, text in options.items()))
        texts = (ctypes.c_char_p * len(words))(*(word.encode() for word in words))
        self.c.check(
            self.c.add_stage(self.handle, name.encode(), operation.encode(), texts, len(texts), given, len(given))
        )
        return self

    def run_into(self, **arrays):
        results = {name: ctypes.c_void_p() for name in arrays}
        for name, result in results.items():
            self.c.check(self.c.add_output(self.handle, name.encode(), None, result))
        self.c.check(self.c.run(self.handle, -1))
        for name, array in arrays.items():
            self.c.check(self.c.store(self.handle, results[name], self.lend(array, self.held), None))


def test_a_graph_of_several_stages():
    a = random((20, 12), "float64")
    graph = Graph(a=a).stage("f", "svd", "a").stage("us", "eval", "f.u * f").stage("back", "matmul", "us", "f.vt")
    back, values = np.empty((12, 20)).T, np.empty(12)
    graph.run_into(back=back, f=values)
    assert_close(back, a, roundings=1000)
    assert_close(values, np.linalg.svdvals(a), roundings=1000)
    assert len(json.loads(graph.c.report())["stages"]) >= 3


@pytest.mark.parametrize(
    "mistake, saying",
    [
        (lambda g: g.stage("c", "matmull", "a", "a"), "Did you mean matmul"),
        (lambda g: g.stage("c", "matmul", "a"), "takes 2 input"),
        (lambda g: g.stage("a", "matmul", "a", "a"), "a is taken"),
        (lambda g: g.stage("c", "matmul", "a", "a", precison="tf32"), "Did you mean precision"),
        (lambda g: g.stage("c", "matmul", "a", "a", ta="yes"), "is a flag"),
        (lambda g: g.stage("c", "rotate", "a"), "needs the option angle"),
        (lambda g: g.stage("c", "kernel", "k.cu"), "process of its own"),
        (lambda g: g.stage("c", "transpose", "a").run_into(c=np.empty((3, 2), "float32")), "2 x 3"),
        (lambda g: g.stage("c", "transpose", "a").run_into(c=np.empty((2, 3), "int8")), "float32"),
        (lambda g: g.run_into(), "no stage"),
        (lambda g: g.give("b", None), "array is NULL"),
        (lambda g: g.give("b", ctypes.byref(g.c.Tensor(device=(1, 0), dtype=4 | 16 << 8 | 1 << 16))), "type"),
    ],
)
def test_wrong_calls_come_back_and_print_nothing(mistake, saying, capfd):
    with pytest.raises(gk.UsageError, match=saying):
        mistake(Graph(a=random((3, 2))))
    assert capfd.readouterr() == ("", "")


WATCH_THE_PROCESS = """
import ctypes, itertools, pathlib, resource, signal, sys
import numpy as np

def state():
    environment = ctypes.POINTER(ctypes.c_char_p).in_dll(ctypes.CDLL(None), "environ")
    status = dict(line.split(":", 1) for line in pathlib.Path("/proc/self/status").read_text().splitlines())
    own = sum(1 << number - 1 for number in signal.valid_signals())  # not those that the C library keeps for threads
    masks = [int(status[key], 16) & own for key in ("SigBlk", "SigIgn", "SigCgt")]
    return sorted(itertools.takewhile(bool, environment)), masks, pathlib.Path("/proc/self/limits").read_text()

resource.setrlimit(resource.RLIMIT_NOFILE, (200, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
before = state()
import gpukit
a = np.eye(300)
gpukit.write("c.npy", gpukit.solve(gpukit.matmul(a, a, backend=sys.argv[1]), a, backend=sys.argv[1]))
print(state() == before)
"""


@backends
def test_the_process_is_left_as_it_was(tmp_path, backend):
    assert output_of(WATCH_THE_PROCESS, backend, cwd=tmp_path) == "True\n"
