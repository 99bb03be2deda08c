"""@, cov, corrcoef and indexing by an array."""

import numpy as np
import pytest
from harness import assert_close, assert_equal, help_of, random, routes, wide
from tiling import assert_tiles_agree, places


def evaluate(gpukit, route, text, **arrays):
    for name, array in arrays.items():
        np.save(gpukit.folder / f"{name}.npy", array)
    return gpukit.compute(route, "eval", text, *(f"{name}={name}.npy" for name in arrays))


@routes("eval")
@pytest.mark.parametrize(
    "left, right, dtype",
    [
        ((7, 40), (40, 9), "float32"),
        ((7, 5), (5, 9), "complex128"),
        ((5,), (5,), "float64"),
        ((7, 5), (5,), "float64"),
        ((5,), (2, 5, 3), "float32"),
        ((2, 1, 3, 4), (5, 4, 2), "complex64"),
        ((3, 1), (1, 3), "float64"),
        ((3, 0), (0, 2), "float64"),
    ],
)
def test_products(gpukit, route, left, right, dtype):
    a, b = random(left, dtype), random(right, dtype, 1)
    assert_close(evaluate(gpukit, route, "a @ b", a=a, b=b), np.asarray(wide(a) @ wide(b)), dtype)


@routes("eval")
def test_products_among_other_terms(gpukit, route):
    a, k = random((6, 6), "float64"), random((4, 4), "int16")
    assert_close(evaluate(gpukit, route, "1 + 2 * a.T @ sin(a) @ a[:, 0]", a=a), 1 + 2 * a.T @ np.sin(a) @ a[:, 0])
    assert_equal(evaluate(gpukit, route, "k @ k", k=k), k.astype("int64") @ k)
    assert_equal(evaluate(gpukit, route, "(a > 1) @ (a < 0)", a=a), (a > 1) @ (a < 0))


@routes("eval")
@pytest.mark.parametrize("dtype", ["float32", "complex128", "int16"])
def test_covariance_and_correlation(gpukit, route, dtype):
    x = (random((50, 4), dtype) // 2 if dtype == "int16" else random((50, 4), dtype)) + 1000
    result = "float64" if dtype == "int16" else dtype
    assert_close(evaluate(gpukit, route, "cov(x)", x=x), np.cov(x, rowvar=False), result, roundings=200)
    assert_close(evaluate(gpukit, route, "corrcoef(x)", x=x), np.corrcoef(x, rowvar=False), result, roundings=200)
    assert_close(evaluate(gpukit, route, "cov(x[:, 0], ddof=0)", x=x), np.cov(x[:, 0], ddof=0), roundings=200)


@routes("eval")
@pytest.mark.parametrize("dtype", ["bool", "uint8", "float16", "float32", "complex128"])
def test_indexing_by_an_array(gpukit, route, dtype):
    x, i = random((11, 3), dtype), np.random.default_rng(0).integers(-11, 11, (40, 20))
    assert_equal(evaluate(gpukit, route, "x[i]", x=x, i=i), x[i])


@routes("eval")
@pytest.mark.parametrize("shape", [(5,), (5, 3), (5, 3, 2)])
def test_indexing_by_a_named_number(gpukit, route, shape):
    x = random(shape)
    assert_equal(gpukit.compute(route, "eval", "x[k - 1] + x[-k]", x, "k=4"), x[3] + x[-4])


@routes("eval")
@pytest.mark.parametrize(
    "text",
    ["x[::-1, 1][i]", "(x * 2)[i[i] % 5].T", "x[x[:, 0].argmax()]", "x[[2, 0]]", "x[i].sum(axis=0)", "x.T[i % 3]"],
)
def test_indices_among_other_terms(gpukit, route, text):
    arrays = {"x": random((11, 3), "float64"), "i": np.random.default_rng(0).integers(0, 11, 12).astype("uint8")}
    assert_close(evaluate(gpukit, route, text, **arrays), eval(text, {}, arrays))


@routes("eval")
def test_an_index_out_of_range(gpukit, route):
    for index in (4, -5, 2**62):
        gpukit.fails(3, "eval", "x[i]", np.arange(4), f"i={index}", "--variant", route.variant, saying="out of range")
    assert "int64()" in gpukit.run("eval", "x[x / 2]", np.arange(4), code=2).stderr


@pytest.mark.skipif("CPU only" in help_of("--version"), reason="built without CUDA")
def test_they_compile_for_a_gpu(gpukit):
    text = "(x > 0)[[1, 2]] @ corrcoef(x[int64(x[0])]) * float16(x)[0][argmax(x[0])]"
    assert b".entry pass0" in gpukit.run("eval", text, random((5, 3)), "--emit", "ptx").stdout


@places
def test_a_lookup_table_in_tiles(gpukit, rig, where):
    for tool in (gpukit, rig):
        np.save(tool.folder / "table.npy", random(256))
    assert_tiles_agree(gpukit, rig, where, "eval", "t[x] + t[0]", random((300, 400), "uint8"), "t=table.npy")


def test_names_follow(gpukit):
    gpukit.write("t.csv", "a,b\n1,2\n2,1\n4,9\n")
    for text in ("cov(x)", "x[[2, 0]]"):
        gpukit.run("eval", text, "t.csv", "-o", "out.csv")
        assert (gpukit.folder / "out.csv").read_text().startswith("a,b\n")
