"""select, sort, scan, slice and stack."""

import numpy as np
import pytest
from harness import DTYPES, FLOATING, assert_equal, backends, random, routes, wide
from PIL import Image

REAL = DTYPES[:-2]


def records(count):
    p = np.zeros(count, [("x", "f4"), ("id", "i8"), ("flag", "u1")])
    p["x"], p["id"], p["flag"] = random(count), np.arange(count), 7
    return p


@routes("select")
@pytest.mark.parametrize("dtype", DTYPES)
def test_select_keeps_the_order(gpukit, route, dtype):
    a, b = random((301, 499), dtype), random((301, 499), seed=1)
    np.save(gpukit.folder / "b.npy", b)
    assert_equal(gpukit.compute(route, "select", "b > 0.3", a, "b=b.npy"), a[b > 0.3])


@routes("select")
@pytest.mark.parametrize("count", [1, 31, 1024, 1026, 8196, 70008])
def test_select_at_the_edges_of_tiles(gpukit, route, count):
    a = random(count, "uint8")
    assert_equal(gpukit.compute(route, "select", "x > 9", a), a[a > 9])


@routes("select")
def test_select_rows_records_positions_and_nothing(gpukit, route):
    a, p = random((500, 3)), records(999)
    assert_equal(gpukit.compute(route, "select", "x[:, 2] > 0", a), a[a[:, 2] > 0])
    assert_equal(gpukit.compute(route, "select", "x.x > mean(x.x)", p), p[p["x"] > p["x"].mean()])
    assert_equal(
        gpukit.compute(route, "select", "(x > 0) & (i1 != 1)", a, "--indices"),
        np.flatnonzero((a > 0) & [True, False, True]),
    )
    assert_equal(gpukit.compute(route, "select", "True", a), a.ravel())
    assert_equal(gpukit.compute(route, "select", "x > 99", a), a[a > 99])
    assert gpukit.report["result"] == {"count": 0}
    assert "true or false" in gpukit.run("select", "x + 1", a, code=2).stderr


@backends
def test_a_chain_goes_on_after_select(gpukit, backend):
    p = records(999)
    got = gpukit.array(
        "select", "x.x > 0", p, "then", "eval", "-x.id", "then", "sort", "then", "scan", "--backend", backend
    )
    assert_equal(got, np.sort(-p["id"][p["x"] > 0]).cumsum())


def awkward(shape, dtype):
    a = random(shape, dtype)
    a.flat[::3] = a.flat[0]
    if a.dtype.kind == "f":
        a.flat[1::5] = np.resize([np.nan, -np.nan, 0, -0.0, np.inf, -np.inf], a.flat[1::5].size)
    return a


@routes("sort")
@pytest.mark.parametrize("dtype", REAL)
@pytest.mark.parametrize("shape", [(1,), (150001,), (37, 9), (2, 3, 1001), (300, 65)])
def test_sort_is_stable_and_puts_nan_last(gpukit, route, dtype, shape):
    a = awkward(shape, dtype)
    assert_equal(gpukit.compute(route, "sort", a), np.sort(a))
    assert_equal(gpukit.compute(route, "sort", a, "--indices"), np.argsort(a, kind="stable"))


@routes("sort")
@pytest.mark.parametrize("dtype", ["int16", "float32", "float64"])
@pytest.mark.parametrize("shape", [(5000,), (4, 30)])
def test_sort_descending(gpukit, route, dtype, shape):
    a = awkward(shape, dtype)
    assert_equal(gpukit.compute(route, "sort", a, "--descending"), -np.sort(-a))
    assert_equal(gpukit.compute(route, "sort", a, "--descending", "--indices"), np.argsort(-wide(a), kind="stable"))


@routes("sort")
def test_sort_plain_floats(gpukit, route):
    a = random(3000001)
    assert_equal(gpukit.compute(route, "sort", a), np.sort(a))


def test_what_sort_and_scan_will_not_guess(gpukit):
    gpukit.fails(2, "sort", random(3, "complex64"), saying="no order")
    gpukit.fails(2, "scan", records(3), saying=r"in2.npy is a table.*x\['x'\]")
    gpukit.array("sort", random((5, 1)))
    assert "transpose" in gpukit.notes


@routes("scan")
@pytest.mark.parametrize("dtype", ["bool", "uint8", "int32", "float16", *FLOATING])
@pytest.mark.parametrize("shape", [(1,), (4097,), (1100001,), (700, 5), (3, 2, 9000), (50, 129)])
def test_scan(gpukit, route, dtype, shape):
    a = random(shape, dtype)
    got = gpukit.compute(route, "scan", a)
    if a.dtype.kind in "biu":
        assert_equal(got, a.cumsum(-1, dtype="int64"))
    else:
        exact = a.astype(np.result_type(a, np.longdouble)).cumsum(-1)
        assert got.dtype == dtype
        rounding = np.finfo(dtype).eps * np.abs(exact).max()
        assert np.abs(got - exact).max() <= rounding + 2 * np.abs(wide(a).cumsum(-1) - exact).max()


@routes("scan")
def test_scan_does_not_drift_or_wrap(gpukit, route):
    a = np.full(2**24 + 5000, 0.1, "float32")
    assert_equal(gpukit.compute(route, "scan", a), (np.arange(1, a.size + 1) * float(a[0])).astype("float32"))
    a = np.zeros(9000, "int64")
    a[[5, 3000, 3001]] = 2**62, 2**62, -(2**62)
    gpukit.fails(3, "scan", a, "--variant", route.variant, saying="overflows int64")
    a[5] = -(2**63)
    assert_equal(gpukit.compute(route, "scan", a), a.cumsum())


@pytest.mark.parametrize("command, oracle", [("sort", np.sort), ("scan", lambda a: a.cumsum(-1))])
def test_rows_stream_through_a_small_card(card, command, oracle):
    a = random((400, 700), "int32")
    assert_equal(card.array(command, a, "--backend", "gpu", "--memory-limit", "1M", "--verify"), oracle(a))
    assert card.report["pieces"] > 4


INDICES = [
    "2",
    "-1",
    "1:4",
    "::-1",
    "-3:,::2",
    "1:5,::-1,0",
    "...,1",
    ":,None,2",
    "9:2:-3,-99:99",
    "3:3",
    "1,2,3",
    ":,:,[2,1,0]",
    "[0,0,-1],1",
    "1,:,[3,0]",
    "::99,5::-2,",
    "...",
]


@routes("slice")
@pytest.mark.parametrize("dtype", ["uint8", "float32", "complex128"])
@pytest.mark.parametrize("index", INDICES)
def test_slice(gpukit, route, dtype, index):
    a = random((7, 6, 4), dtype)
    assert_equal(gpukit.compute(route, "slice", a, index), np.asarray(eval(f"a[{index}]")))


@backends
def test_slice_keeps_depth_and_fields(gpukit, backend):
    a, p = random((1200, 1100, 3), "uint16") // 300, records(9)
    Image.fromarray(a[..., 0]).save(gpukit.folder / "deep.png")
    gpukit.run("slice", "deep.png", "[5:, ::-1]", "-o", "part.png", "--backend", backend)
    assert_equal(np.asarray(Image.open(gpukit.folder / "part.png")), a[5:, ::-1, 0])
    assert_equal(gpukit.array("transpose", a, "then", "slice", "-9:,:,1", "--backend", backend), a[:, -9:, 1].T)
    assert_equal(gpukit.array("slice", p, "::-2", "--backend", backend), p[::-2])


@pytest.mark.parametrize(
    "index, saying",
    [
        ("7", "no index 7"),
        ("1,1,1", "for 3 axes"),
        ("::0", "step"),
        ("1.5", "whole number"),
        ("...,...", "one '...'"),
        ("", "whole number"),
        ("[0],[0]", "one list"),
    ],
)
def test_a_wrong_index(gpukit, index, saying):
    gpukit.fails(2, "slice", random((7, 6)), index, saying=saying)


@routes("stack")
@pytest.mark.parametrize("axis", [0, 1, 2, -1])
@pytest.mark.parametrize("dtypes", [["uint8"] * 3, ["int8", "uint16"], ["float32", "int32", "complex64"], ["bool"]])
def test_stack(gpukit, route, axis, dtypes):
    arrays = [random((5, 8), dtype, seed) for seed, dtype in enumerate(dtypes)]
    assert_equal(gpukit.compute(route, "stack", *arrays, "--axis", axis), np.stack(arrays, axis))


def test_stack_names_the_odd_one_and_takes_many(gpukit):
    gpukit.fails(
        2, "stack", random(3), random(3), random(4), saying="in1.npy is a vector of 3 and in3.npy is a vector of 4"
    )
    rows = random((1100, 2))
    assert_equal(gpukit.array("stack", *rows), rows)
