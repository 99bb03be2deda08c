"""Kernels of the user's own."""

import json
import math
import shutil

import numpy as np
import pytest
from harness import ROOT, assert_close, assert_equal, help_of, random, wide

pytestmark = pytest.mark.skipif("CPU only" in help_of("--version"), reason="built without CUDA")
gpu = pytest.mark.gpu

SOURCE = """\ufeff#include <cuda_runtime.h>
#include <cuda_fp16.h>
#include <stdio.h>
#include <cstdint>
#include <math.h>
#include "twice.h"
struct Body { float x; int32_t id; double mass; };
// __global__ void gone() {}
extern "C" __global__ void doublify(float* a) { a[threadIdx.x] = twice(a[threadIdx.x]); }
__global__ void drift(Body* bodies, Body step) { bodies[threadIdx.x].x += step.x; bodies[threadIdx.x].id += step.id; }
__global__ void __launch_bounds__(64) split(const float2* __restrict__ z, float* re, double* im) {
  re[threadIdx.x] = z[threadIdx.x].x;
  im[threadIdx.x] = z[threadIdx.x].y;
}
template <class T, int kAdded> __global__ void shift(T* a) { a[threadIdx.x] += kAdded + EXTRA; }
__global__ void scalars(double* out, bool b, int8_t c, __half h, uint64_t u, double d) {
  *out = b + c + double(h) + (u >> 60) + d * M_PI;
}
__global__ void reverse(int* a) {
  extern __shared__ int held[];
  held[15000 + threadIdx.x] = a[threadIdx.x];
  __syncthreads();
  a[threadIdx.x] = held[15000 + blockDim.x - 1 - threadIdx.x];
}
__global__ void wild(int* a) { a[1L << 40] = 1; }
__global__ void count(int* a) { if (threadIdx.x == 0) atomicAdd(a, EXTRA); }
__global__ void tiny(float* a) { *a = *a + *a; }
/* __global__ void retired() {} */
__global__ void place(int* a, int rows, int columns) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < columns && y < rows) a[y * columns + x] = y * columns + x;
}
__global__ void number(int* a, int count) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) a[i] = i;
}
enum class Mode { kA, kB };
namespace { struct Hidden { float x; }; }
namespace inner { __global__ void moded(Hidden* a, Mode mode) {} }
"""
CONSTANTS = {"PI": math.pi, "PI_2": math.pi / 2, "E": math.e, "SQRT2": 2**0.5, "LN2": math.log(2), "1_PI": 1 / math.pi}
BODY = np.dtype([("x", "f4"), ("id", "i4"), ("mass", "f8")])


@pytest.fixture
def tool(gpukit):
    shutil.copytree(ROOT / "data/kernels", gpukit.folder, dirs_exist_ok=True)
    (gpukit.folder / "mine").mkdir()
    gpukit.write("mine/k.cu", SOURCE.replace("\n", "\r\n"))
    gpukit.write("mine/twice.h", "#ifndef EXTRA\n#define EXTRA 1\n#endif\nfloat twice(float x) { return 2 * x; }\n")
    bodies = np.array([(i, i, 0.5) for i in range(6)], BODY)
    arrays = {
        "a": random(1000),
        "b": random(1000, seed=1),
        "d": random(8, "float64"),
        "z": random(8, "complex64"),
        "bodies": bodies,
        "step": bodies[2:3],
        "packed": np.zeros(3, "f4,f8"),
    }
    for name, array in arrays.items():
        np.save(gpukit.folder / f"{name}.npy", array)
    return gpukit


def load(tool, name):
    return np.load(tool.folder / f"{name}.npy")


ADD = ["add.cu:add", "in:a.npy", "in:b.npy", "out:float32:1000", "int32:1000"]


@pytest.mark.parametrize(
    "words, saying",
    [
        (ADD[:-1], r"add\(float const\*, float const\*, float\*, int\) takes 4 arguments, but was given 3"),
        ([*ADD[:-1], "int64:1000"], "parameter 4 .* int32:VALUE"),
        ([*ADD[:-1], "float32:1000"], "parameter 4 .* int32:VALUE"),
        ([*ADD[:-1], "uint32:4000000000"], "does not fit int32"),
        ([*ADD[:-1], "int32:3000000000"], "too large"),
        ([*ADD[:-1], "in:a.npy"], "give a value"),
        ([*ADD[:-1], "1000"], "DTYPE:VALUE"),
        ([ADD[0], "in:d.npy", *ADD[2:]], "holds float64"),
        ([ADD[0], "int64:0", *ADD[2:]], "give an array"),
        ([ADD[0], ADD[3], *ADD[1:3], ADD[4]], "cannot write"),
        (["mine/k.cu:doublify", "inout:d.npy"], r"float\*.*holds float64"),
        (["mine/k.cu:drift", "inout:packed.npy", "in:step.npy"], "12 bytes, and the struct has 16"),
        (["mine/k.cu:drift", "inout:bodies.npy", "in:bodies.npy"], "96 bytes, not 16"),
        (["mine/k.cu:gone"], "no kernel gone. It has doublify, drift, split, shift.* tiny, place"),
        (["mine/k.cu:inner::moded", "in:a.npy", "float32:1"], "parameter 2 .* int32:VALUE"),
        (["add.cu"], "which kernel.* add, scale"),
        (["add.cu:add);int x("], "not a kernel's name"),
        ([*ADD, "--block", "64x64"], "1024 threads"),
        ([*ADD, "--tune", "--block", "16,16"], "16x16"),
        (["hello.cu", "-o", "x.npy"], "nothing to hold"),
        (["mine/k.cu:split", "in:z.npy", "out:float32:8", "out:float64:8", "-o", "x.npy"], "2 results.*npz"),
    ],
)
def test_what_does_not_fit_is_refused_before_any_gpu_starts(tool, words, saying):
    tool.alone(CUDA_VISIBLE_DEVICES="").fails(2, "kernel", *words, saying=saying)


def test_compiler_errors_have_file_and_line_without_a_gpu(tool):
    tool.write("mine/bad.cu", "__global__ void bad(float* a) {\n  a[0] = 1;\n  a[1] = missing;\n}\n")
    said = tool.alone(CUDA_VISIBLE_DEVICES="").run("kernel", "mine/bad.cu:bad", "inout:a.npy", code=2).stderr
    assert 'mine/bad.cu(3): error: identifier "missing" is undefined' in said
    assert "needs its arguments" in tool.run("kernel", "add.cu:scale", code=2).stderr
    tool.alone(CUDA_VISIBLE_DEVICES="").fails(4, "kernel", *ADD, saying="no usable GPU")


def test_check_compiles_without_a_gpu(tool):
    tool = tool.alone(CUDA_VISIBLE_DEVICES="")
    for kernel in ("add.cu", "add.cu:add"):
        assert "compiles" in tool.run("kernel", kernel, "--check").stderr
    tool.write("sized.cu", "__global__ void k(float* a) {\n  static_assert(N < 3);\n}\n")
    tool.run("kernel", "sized.cu", "--check", "-D", "N=2")
    for options in (["-D", "N=3"], ["--tune", "-D", "N=2,3", "--block", 32]):
        assert "sized.cu(2): error" in tool.run("kernel", "sized.cu", "--check", *options, code=2).stderr
    tool.write("template.cu", "template <class T> __global__ void k(T* a) { a->x = 1; }\n")
    assert "needs its arguments" in tool.run("kernel", "template.cu", "--check", code=2).stderr
    tool.fails(2, "kernel", "add.cu:absent", "--check", saying="has no kernel absent")
    tool.fails(2, "kernel", *ADD, "--check", "-o", "c.npy", saying="runs nothing")


def test_advice_on_names_and_host_code(tool):
    assert "needs its namespace" in tool.run("kernel", "mine/k.cu:moded", code=2).stderr
    tool.write("host.cu", "#include <iostream>\n__global__ void k() {}\nint main() { k<<<1, 1>>>(); }\n")
    assert "device code alone" in tool.run("kernel", "host.cu", code=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("order", [1, -1])
def test_c_headers_mix_with_the_toolkits(tool, order):
    headers = ["stdint.h", "climits", "float.h", "math.h", "cuda/std/complex", "cooperative_groups.h"][::order]
    claims = [f"M_{name} == {value!r}" for name, value in CONSTANTS.items()]
    claims += [f"{t.upper()}_MAX == {np.iinfo(t).max}ULL" for t in ["int8", "uint16", "uint32", "int64", "uint64"]]
    claims += [f"FLT_MAX == {float(np.finfo('f4').max)!r}", "LLONG_MIN == INT64_MIN"]
    lines = ["static_assert(INFINITY > 1e308);"]  # CUDA 12's own headers make it a call
    lines += [f"#include <{header}>" for header in headers] + [f"static_assert({claim});" for claim in claims]
    tool.write("all.cu", "\n".join([*lines, "__global__ void k(int64_t* a, cuda::std::complex<float>* z) {}"]))
    tool.fails(2, "kernel", "all.cu", saying="takes 2 argument")


@gpu
@pytest.mark.parametrize("options", [[], ["--block", "256x1"], ["--block", "256,1,1"], ["--block", "16x4"], ["--tune"]])
def test_the_grid_has_the_axes_that_the_kernel_reads(tool, options):
    expected = np.arange(70 * 300, dtype="int32").reshape(70, 300)
    assert_equal(
        tool.array("kernel", "mine/k.cu:place", "out:int32:70x300", "int32:70", "int32:300", *options), expected
    )
    if "16x4" not in options:
        assert_equal(tool.array("kernel", "mine/k.cu:number", "out:int32:70x300", "int32:21000", *options), expected)


@gpu
def test_a_flat_array_for_a_kernel_of_two_axes_gets_a_note(tool):
    tool.array("kernel", "mine/k.cu:place", "out:int32:12", "int32:3", "int32:4")
    assert "--grid sets it" in tool.notes


@gpu
@pytest.mark.parametrize("options", [[], ["--block", 96], ["--block", 250, "--grid", 4, "--repeat", 3]])
def test_vector_addition(tool, options):
    assert_equal(tool.array("kernel", *ADD, *options), load(tool, "a") + load(tool, "b"))
    result = tool.report["result"]
    assert (tool.report["backend"], result["shared_bytes"]) == ("kernel", 0)
    assert min(result["kernel_ms"], result["registers"]) > 0
    assert 0 < result["occupancy"] <= 1


@gpu
def test_in_place_templates_and_macros(tool):
    a, d = load(tool, "a"), load(tool, "d")
    assert_equal(tool.array("kernel", "mine/k.cu:doublify", "inout:a.npy", "--repeat", 4), 2 * a)
    assert_equal(load(tool, "a"), a)
    assert_equal(tool.array("kernel", "mine/k.cu:shift<double,16>", "inout:d.npy", "-DEXTRA=4", "-D", "UNUSED"), d + 20)


@gpu
def test_structs_and_scalars(tool):
    expected = load(tool, "bodies")
    expected["x"] += 2
    expected["id"] += 2
    assert_equal(tool.array("kernel", "mine/k.cu:drift", "inout:bodies.npy", "in:step.npy"), expected)
    words = ["out:float64:1", "bool:true", "int8:-5", "float16:0.5", f"uint64:{2**64 - 1}", "float64:2"]
    assert_close(tool.array("kernel", "mine/k.cu:scalars", *words), np.array([1 - 5 + 0.5 + 15 + 2 * np.pi]))


@gpu
def test_several_results(tool):
    z = load(tool, "z")
    report = tool.json("kernel", "mine/k.cu:split", "in:z.npy", "out:float32:8", "out:float64:2x4", "-o", "x.npz")
    assert [output["shape"] for output in report["outputs"]] == [[8], [2, 4]]
    with np.load(tool.folder / "x.npz") as results:
        assert_equal(results["arr_0"], z.real)
        assert_equal(results["arr_1"], wide(z.imag).reshape(2, 4))


@gpu
def test_printf(tool):
    lines = {f"Hello from thread {t} of block {b}" for t in range(3) for b in range(2)}
    words = ["kernel", "hello.cu", "--grid", 2, "--block", 3]
    assert set(tool.run(*words).stdout.decode().splitlines()) == lines
    done = tool.run(*words, "--json")
    assert set(done.stderr.splitlines()) == lines
    assert json.loads(done.stdout)["outputs"] == []


@gpu
def test_shared_memory_and_fast_math(tool):
    np.save(tool.folder / "i.npy", np.arange(100, dtype="int32"))
    assert_equal(tool.array("kernel", "mine/k.cu:reverse", "inout:i.npy", "--shared", "60K"), load(tool, "i")[::-1])
    assert tool.report["result"]["shared_bytes"] == 60 * 1024
    tool.fails(2, "kernel", "mine/k.cu:reverse", "inout:i.npy", "--shared", "1M", saying="at most")
    np.save(tool.folder / "x.npy", np.float32([1e-40]))
    assert tool.array("kernel", "mine/k.cu:tiny", "inout:x.npy")[0] == 2 * np.float32(1e-40)
    assert tool.array("kernel", "mine/k.cu:tiny", "inout:x.npy", "--fast-math")[0] == 0


@gpu
def test_faults(tool):
    tool.fails(
        1, "kernel", "mine/k.cu:wild", "out:int32:1", "-o", "x.npy", saying="wild faulted.*illegal memory access"
    )
    tool.fails(
        1,
        "kernel",
        "mine/k.cu:doublify",
        "inout:a.npy",
        "--block",
        1024,
        "-o",
        "x.npy",
        saying="past the end of inout:a.npy",
    )
    tool.fails(
        2,
        "kernel",
        "mine/k.cu:split",
        "in:z.npy",
        "out:float32:8",
        "out:float64:8",
        "--block",
        128,
        saying="at most 64",
    )
    assert "x.npy" not in tool.files()


@gpu
def test_tuning(tool):
    a = random((150, 150))
    words = ["then", "kernel", "matmul.cu:tiled", "in:_", "in:in1.npy", "out:float32:150x150", "int32:150"]
    assert_close(
        tool.array("transpose", a, *words, "--tune", "-D", "TILE=8,16,32,48", "--block", "TILExTILE"), wide(a).T @ a
    )
    ranking = tool.report["result"]["ranking"]
    assert {entry["block"] for entry in ranking} == {"8x8", "16x16", "32x32"}
    assert [entry["kernel_ms"] for entry in ranking] == sorted(entry["kernel_ms"] for entry in ranking)
    assert [entry["configuration"] for entry in tool.report["result"]["passed_over"]] == ["TILE=48 block=48x48"]
    assert_equal(
        tool.array("kernel", "add.cu:scale<float>", "inout:a.npy", "float32:3", "int32:1000", "--tune"),
        3 * load(tool, "a"),
    )
    assert len(tool.report["result"]["ranking"]) == 6
    tool.fails(
        3,
        "kernel",
        "mine/k.cu:count",
        "out:int32:1",
        "--tune",
        "-D",
        "EXTRA=1,2",
        "--block",
        32,
        saying="other results with EXTRA=2",
    )


@gpu
def test_in_a_batch(tool):
    tool.run("batch", "a.npy", "b.npy", "-o", "out/{name}", "--", "kernel", "add.cu:add", *ADD[2:])
    assert_equal(load(tool, "out/a"), load(tool, "a") + load(tool, "b"))
    assert_equal(load(tool, "out/b"), 2 * load(tool, "b"))
