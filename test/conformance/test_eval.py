import os
import re
import subprocess

import numpy as np
import pytest
import tifffile
from expressions import bind, case, evaluate
from harness import DTYPES, assert_close, assert_equal, backends, help_of, random, routes, wide
from PIL import Image
from scipy import ndimage, special

needs_nvrtc = pytest.mark.skipif("CPU only" in help_of("--version"), reason="built without CUDA")
every_route = routes("eval")
SEEDS = range(150)


@every_route
@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions(gpukit, route, seed):
    text, arrays, expected, allowed = case(seed)
    got = evaluate(gpukit, route, text, **arrays)
    assert (got.shape, got.dtype) == (expected.shape, expected.dtype), text
    with np.errstate(all="ignore"):
        near = (np.abs(wide(got) - expected) <= allowed) | (got == expected)
    assert (near | ~(np.isfinite(got) | np.isfinite(expected)) | (allowed > 1e30)).all(), text


def test_most_random_expressions_leave_little_room():
    tight = [np.mean(allowed <= 1e-3 * np.abs(expected)) for _, _, expected, allowed in map(case, SEEDS)]
    assert np.mean(tight) > 0.85


@needs_nvrtc
@pytest.mark.parametrize("seed", SEEDS)
def test_random_expressions_compile(gpukit, seed):
    text, arrays, _, _ = case(seed)
    assert b".entry pass0" in gpukit.run("eval", text, *bind(gpukit, **arrays), "--emit", "ptx").stdout


SPECIAL = np.array([0, -0.0, 0.3, -0.5, 0.5, 1, -1, 1.5, 2.5, -7.25, 30, 1e-20, 1e20, np.inf, -np.inf, np.nan])
ONE = """sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh arcsin arccos arctan arcsinh arccosh
arctanh floor ceil trunc rint round abs sign square reciprocal negative degrees radians nan_to_num real imag angle conj
isnan isinf isfinite signbit logical_not"""
TWO = """add subtract multiply divide floor_divide remainder fmod power arctan2 hypot copysign minimum maximum fmin fmax
less less_equal greater greater_equal equal not_equal logical_and logical_or logical_xor"""


def assert_each_close(got, expected, roundings=16):
    assert got.dtype == expected.dtype
    np.testing.assert_allclose(wide(got), wide(expected), rtol=roundings * np.finfo(got.dtype).eps, atol=1e-37)


@every_route
@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("names", [*np.array_split(ONE.split(), 4), *np.array_split(TWO.split(), 3)], ids="".join)
def test_functions_of_awkward_values(gpukit, route, dtype, names):
    a, b = np.meshgrid(SPECIAL.astype(dtype), SPECIAL.astype(dtype))
    calls = [f"{name}({'a, b' if name in TWO.split() else 'a'})" for name in names]
    got = evaluate(gpukit, route, f"[{', '.join(calls)}, a]", a=a, b=b)
    for row, call in zip(got, calls, strict=False):
        with np.errstate(all="ignore"):
            expected = eval(f"np.{call}", {"np": np, "a": a, "b": b})
        np.testing.assert_allclose(row, expected, rtol=16 * np.finfo(dtype).eps, atol=1e-37, err_msg=call)


@needs_nvrtc
@pytest.mark.parametrize("dtype", ["int16", "float16", "float64"])
def test_every_function_compiles(gpukit, dtype):
    calls = [f"{name}(a)" for name in [*ONE.split(), "erf", "erfc", "gamma"]] + [
        f"{name}(a, b)" for name in TWO.split()
    ]
    names = bind(gpukit, a=random(3, dtype), b=random(3, dtype))
    assert b".entry" in gpukit.run("select", " + ".join(calls) + " > 0", *names, "--emit", "ptx").stdout


@every_route
def test_functions_from_scipy_and_with_options(gpukit, route):
    a = random(200, "float64") * 3
    got = evaluate(
        gpukit, route, "[erf(a), erfc(a), gamma(a), sinc(a), round(a, 2), a.clip(max=1), clip(a, 0, 2)]", a=a
    )
    expected = [special.erf(a), special.erfc(a), special.gamma(a), np.sinc(a), a.round(2), a.clip(max=1), a.clip(0, 2)]
    assert_each_close(got, np.array(expected), 64)


@every_route
@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
def test_complex_numbers(gpukit, route, dtype):
    a, b = random(300, dtype) * 2, random(300, dtype, 1)
    a[:4] = [-4, complex(-4, -0.0), 1, 1e-8j]
    calls = [f"{f}(a)" for f in ["sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh", "sign"]]
    calls += ["a*b", "a/b", "a**b", "a**3", "a**-2", "conj(a)", "a*1j + (2-3j)", "complex(angle(a), abs(b))"]
    got = evaluate(gpukit, route, f"[{', '.join(calls)}]", a=a, b=b)
    names = {**vars(np), "a": wide(a), "b": wide(b), "complex": lambda re, im: re + 1j * im}
    assert_each_close(got, np.array([eval(call, names) for call in calls], dtype), 64)
    assert_close(
        evaluate(gpukit, route, "sum(a*conj(b)) + std(a) + prod(b[:5])", a=a, b=b),
        np.vdot(wide(b), wide(a)) + wide(a).std() + wide(b)[:5].prod(),
        dtype,
    )


@pytest.mark.parametrize("first", DTYPES)
def test_promotion_is_numpys(gpukit, first):
    a = np.ones(2, first)
    for second in DTYPES:
        expected = np.result_type(first, second)
        if {a.dtype.kind, np.dtype(second).kind} <= set("biu") and expected != "bool":
            expected = np.dtype("int64")
        assert gpukit.array("eval", "a*b", *bind(gpukit, a=a, b=np.ones(2, second))).dtype == expected, second
    for text in ["a*0.5", "a*1j", "a/2", "a != 0", "where(a, a, 1)"]:
        assert gpukit.array("eval", text, "a=a.npy").dtype == eval(text, {"a": a, "where": np.where}).dtype, text


@every_route
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type_passes_through_unchanged(gpukit, route, dtype):
    a = random((9, 16), dtype)
    assert_equal(evaluate(gpukit, route, "a.T", a=a), a.T)
    assert_equal(evaluate(gpukit, route, "a", a=a), a)


@pytest.mark.parametrize(
    "text",
    [
        "-2**2",
        "2**-1",
        "2**3**2",
        "7 - 3 - 2",
        "7 // -2",
        "-7 % 3",
        "1 + 2 << 3",
        "6 & 3 | 8 ^ 1",
        "~5",
        "1 < 2 < 3",
        "3 > 2 > 2",
        "not 1 > 2",
        "0x1F + 0b11 + 1_000",
        ".5e+1",
        "1e3j",
        "10.**20",
        "True + 1",
        "np.pi",
        "(1 +\n 2)",
    ],
)
def test_pythons_grammar(gpukit, text):
    assert gpukit.array("eval", text) == eval(text)


@every_route
def test_integers_never_wrap(gpukit, route):
    a, b = random(999, "uint16"), random(999, "uint16", 1)
    x, y = a.astype("int64"), b.astype("int64")
    assert_equal(
        evaluate(gpukit, route, "[a - b, a*b*a, -a // 7, -a % 7, a << 40, -a >> 3, abs(a - b)]", a=a, b=b),
        np.array([x - y, x * y * x, -x // 7, -x % 7, x << 40, -x >> 3, abs(x - y)]),
    )
    assert_equal(evaluate(gpukit, route, "~a & maximum(b, 9)", a=a, b=b), ~a & np.maximum(b, 9))
    assert_equal(evaluate(gpukit, route, "where(a > 9, a, -1)", a=a), np.where(a > 9, x, -1))
    assert_equal(evaluate(gpukit, route, "sum(a)", a=np.array([2**62] * 4 + [-(2**62)] * 4 + [5])), np.array(5))
    assert_equal(evaluate(gpukit, route, "prod(a)", a=np.array([2**40] * 3 + [0])), np.array(0))
    assert_equal(evaluate(gpukit, route, "7 // a", a=np.array([0, 2])), np.array([0, 3]))
    assert "divided by zero" in gpukit.notes
    assert_equal(evaluate(gpukit, route, "int8(a)", a=np.array([-128.9, 1.9])), np.array([-128, 1], "int8"))


@every_route
@pytest.mark.parametrize(
    "text",
    ["a + a", "-a - a - 1", "a*a", "a**2", "a << 1", "sum(a)", "prod(a)", "int32(a)", "int64(a*2.0)", "2**-a", "u + 1"],
)
def test_overflow_is_an_error(gpukit, route, text):
    names = bind(gpukit, a=np.array([1, 2**62, 2**62]), u=np.array([2**63], "uint64"))
    gpukit.fails(3, "eval", text, *names, "--variant", route.variant, "-o", "x.npy", saying="overflows|negative power")
    assert "x.npy" not in gpukit.files()


@every_route
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_complex_infinities(gpukit, route):
    parts = [0, 1.5, -2, np.inf, -np.inf, np.nan]
    a = np.array([complex(re, im) for re in parts for im in parts])
    for text in ["1/a", "a*a", "tanh(a)", "sign(a)", "a + 1", "sum(a)", "sum(a[::6])", "mean(a[:6])", "prod(a)"]:
        got, expected = evaluate(gpukit, route, text, a=a), eval(text, {**vars(np), "a": a})
        finite = np.isfinite(expected)
        assert_equal(np.isfinite(got), finite)
        np.testing.assert_allclose(got[finite], expected[finite], rtol=1e-14, err_msg=text)


@pytest.mark.parametrize(
    "top, dtype", [(255, "uint8"), (256, "uint16"), (-1, "int32"), (70000, "int32"), (2**40, "int64")]
)
def test_integers_take_the_smallest_depth_of_a_tiff(gpukit, top, dtype):
    words = ["eval", f"where(i0 > 0, {top}, 0)", "--shape", "2x3", "-o", "x.tif"]
    gpukit.run(*words)
    assert_equal(tifffile.imread(gpukit.folder / "x.tif"), np.array([[0] * 3, [top] * 3], dtype))
    gpukit.run(*words, "--dtype", "int64")
    assert tifffile.imread(gpukit.folder / "x.tif").dtype == "int64"


def test_a_table_of_arrays_gets_a_note(gpukit):
    bind(gpukit, a=random(4))
    words = ["batch", "a.npy", "--table", "t.csv", "--", "eval"]
    assert "only single numbers" in gpukit.run(*words, "x + 1").stderr
    assert "only single numbers" not in gpukit.run(*words, "sum(x)").stderr


def test_dark_pictures_keep_their_depth_when_stacked(gpukit):
    grey = random((4, 5), "uint8").astype("uint16")
    Image.fromarray(grey).save(gpukit.folder / "g.png")
    gpukit.run("stack", "g.png", "g.png", "g.png", "--axis", -1, "-o", "rgb.png")
    assert_equal(gpukit.array("convert", "rgb.png"), np.stack([grey] * 3, axis=-1))


@every_route
@pytest.mark.parametrize(
    "text",
    [
        "a[1:] - a[:-1]",
        "a[::-2, 3, None]",
        "(a + 1).T[2]",
        "ravel(a.T)",
        "(a*2).reshape(-1, 4)[1]",
        "a[..., 0] * a[..., 1:3].sum(2)",
        "sum(a[..., :3] * [0.5, 2, 3], axis=-1)",
        "a[0, 0, :, None] - a[0, 0]",
        "a.astype(float32) / a.size",
    ],
)
def test_views(gpukit, route, text):
    a = random((5, 6, 8), "float64")
    expected = eval(text, {**vars(np), "a": a})
    assert_close(evaluate(gpukit, route, text, a=a), expected, expected.dtype)


@every_route
def test_indices_numbers_and_frequencies(gpukit, route):
    i, j = np.indices((5, 7))
    assert_equal(evaluate(gpukit, route, "i0*n1 + i1 - n0", "--shape", "5x7"), i * 7 + j - 5)
    assert_equal(evaluate(gpukit, route, "k", "k=2.5", "--shape", "5x7"), np.full((5, 7), 2.5))
    a = random((5, 7))
    assert_close(
        evaluate(gpukit, route, "a*k + z - n", "k=-1e-1", "z=1+2j", "n=3", a=a), a * -0.1 + (1 + 2j) - 3, "complex64"
    )
    assert_close(
        evaluate(gpukit, route, "fftfreq(0) + z*fftfreq(-1, d=0.5)", "z=1j", a=a),
        np.fft.fftfreq(5)[:, None] + 1j * np.fft.fftfreq(7, 0.5),
    )


@backends
@pytest.mark.parametrize("options", [[], ["--shift"], ["--real"], ["--real", "--shift"]])
def test_a_filter_between_transforms(gpukit, backend, options):
    a = random((9, 15), "float64")
    blur = "x * exp(-2 * (pi*1.5)**2 * (fftfreq(0)**2 + fftfreq(1)**2))"
    got = gpukit.array(
        "fft", a, *options, "then", "eval", blur, "then", "fft", "--inverse", *options, "--backend", backend
    )
    assert_close(got.real, np.fft.ifft2(ndimage.fourier_gaussian(np.fft.fft2(a), 1.5)).real)


@every_route
def test_fields(gpukit, route):
    p = np.zeros((4, 5), [("x", "f4"), ("id", ">i2"), ("v", "f8", 3), ("in", [("w", "u1")]), ("odd name", "f4")])
    p["x"], p["id"], p["v"], p["in"]["w"], p["odd name"] = (
        random((4, 5)),
        random((4, 5), "int16"),
        random((4, 5, 3)),
        200,
        2,
    )
    assert_equal(evaluate(gpukit, route, "p.x * p['odd name']", p=p), p["x"] * 2)
    assert_equal(evaluate(gpukit, route, "p.id + p.in.w + i1", p=p), p["id"].astype(int) + 200 + np.arange(5))
    assert_close(
        evaluate(gpukit, route, "norm(p.v, axis=-1)[1] + p[1].v[:, 2]", p=p),
        np.linalg.norm(p["v"][1], axis=-1) + p["v"][1, :, 2],
    )
    assert "The fields are x, id" in gpukit.run("eval", "p.y", "p=p.npy", code=2).stderr


@pytest.mark.parametrize(
    "text, marked, saying",
    [
        ("a + sine(a)", "    ^^^^", "Did you mean sin"),
        ("a + q", "    ^", "q has no value"),
        ("2 * (a + 1", "    ^", "never closed"),
        ("a +", "   ^", "ends"),
        ("", "^", "ends"),
        ("2a", "^^", "operator missing"),
        ("a ^ 2", "  ^", r"write \*\*"),
        ("a > 0 & a < 1", "      ^", "binds tighter"),
        ("a @ a", "  ^", "inner sizes"),
        ("a if a else 0", "  ^^", "where"),
        ("a \u2212 1", "  ^", "ASCII"),
        ("1 + a * b", "      ^", "3 x 4 and a vector of 3 do not broadcast"),
        ("b - c", "  ^", r"ravel\(\)"),
        ("sum(a, axis=2)", "^^^", "no axis 2"),
        ("max(a, a)", "       ^", "maximum"),
        ("max(a[:0])", "^^^", "no max"),
        ("a*1j < 1", "     ^", "complex"),
        ("a[5]", " ^^^", "no index 5"),
        ("b[2,0]", " ^^^^^", "double brackets"),
        ("dot(b, b)", "^^^", "matmul"),
        ("a[a > 0]", " ^^^^^^^", "select"),
        ("i2", "^^", "no axis 2"),
        ("a; exit(0)", " ^", "does not belong"),
    ],
)
def test_a_mistake_has_a_caret_under_it(gpukit, text, marked, saying):
    names = bind(gpukit, a=random((3, 4)), b=random(3), c=random((3, 1)))
    message, line, marks = gpukit.run("eval", text, *names, code=2).stderr.splitlines()
    assert re.search(saying, message)
    assert (line, marks) == ("  " + text, "  " + marked)


@pytest.mark.parametrize(
    "text, saying",
    [
        ("(" * 4000 + "1", "200 operations deep"),
        ("1" + "+1" * 300, "200 operations deep"),
        ("-" * 8000 + "1", "200 operations deep"),
        ("1" * 9000, "limit is 8192"),
    ],
)
def test_limits(gpukit, text, saying):
    assert saying in gpukit.run("eval", " " + text, code=2).stderr


def test_the_words_around_an_expression(gpukit):
    a = random(4)
    bind(gpukit, v=a, o=a)
    for text in ["-v*2", "-o*2", "-(v+v)"]:
        assert_equal(gpukit.array("eval", "--threads", 1, text, "v=v.npy", "o=o.npy"), -2 * a)
    assert_equal(gpukit.array("eval", "x + 1", "v.npy", "then", "eval", "p - x", "p=_", "x=v.npy"), a + 1 - a)
    assert gpukit.json("eval", "sum(x > 0)", "v.npy")["result"] == {"value": (a > 0).sum()}
    gpukit.fails(2, "eval", "a", "a=v.npy", "a=o.npy", saying="two values")
    gpukit.fails(1, "eval", "a", "a=missing.npy", saying="missing.npy")


@backends
def test_a_mask_from_a_chain(gpukit, backend):
    picture = random((40, 50), "uint8") // 8
    Image.fromarray(picture).save(gpukit.folder / "in.png")
    gpukit.run("sobel", "in.png", "then", "eval", "where(x > 80.5, 255, 0)", "-o", "mask.png", "--backend", backend)
    edges = np.hypot(ndimage.sobel(wide(picture), 0), ndimage.sobel(wide(picture), 1))
    assert_equal(np.asarray(Image.open(gpukit.folder / "mask.png")), np.where(edges > 80.5, 255, 0).astype("uint8"))


@backends
def test_flat_field_correction(gpukit, backend):
    darks, flat = random((6, 20, 30), "uint16") // 4, random((20, 30)) ** 2 + 1
    for i, dark in enumerate(darks):
        Image.fromarray(dark).save(gpukit.folder / f"{i}.tif")
    np.save(gpukit.folder / "flat.npy", flat)
    gpukit.run(
        "stack",
        *(f"{i}.tif" for i in range(6)),
        "then",
        "eval",
        "median(x, axis=0)",
        "-o",
        "dark.npy",
        "--backend",
        backend,
    )
    gpukit.run(
        "batch",
        "*.tif",
        "-o",
        "out/{stem}.npy",
        "--backend",
        backend,
        "--",
        "eval",
        "(x - d) / f",
        "d=dark.npy",
        "f=flat.npy",
    )
    for i, frame in enumerate(darks):
        assert_equal(np.load(gpukit.folder / f"out/{i}.npy"), (frame - np.median(darks, axis=0)) / flat)


def test_arrays_larger_than_the_card_stream(card):
    a, row, column = random((700, 900)), random(900), random((700, 1))
    got = card.array(
        "eval",
        "a*r + c - float32(i0*n1 + i1)",
        *bind(card, a=a, r=row, c=column),
        "--backend",
        "gpu",
        "--memory-limit",
        "600K",
        "--verify",
    )
    assert card.report["pieces"] > 8
    assert_equal(got, a * row + column - np.arange(a.size, dtype="float32").reshape(a.shape))


@needs_nvrtc
@pytest.mark.slow
def test_the_emitted_source_stands_alone_and_has_none_of_the_users_text(gpukit):
    gpukit.run("eval", "secret - mean(secret)", *bind(gpukit, secret=random(8)), "--emit", "cuda", "-o", "e.cu")
    assert "secret" not in (gpukit.folder / "e.cu").read_text()
    if subprocess.run(["sh", "-c", "command -v nvcc"], capture_output=True, check=False).returncode != 0:
        pytest.skip("needs nvcc")
    subprocess.run(["nvcc", "-std=c++20", "-ptx", "e.cu"], cwd=gpukit.folder, check=True)


@pytest.mark.gpu
def test_the_cache(gpukit):
    cache = gpukit.folder / "cache"
    tool = type(gpukit)(gpukit.folder, GPUKIT_CACHE=str(cache))

    def source(size=8):
        said = tool.run(
            "eval", "a*k", *bind(tool, a=np.ones(size)), f"k={size}", "--backend", "gpu", "-v", "-o", "x.npy"
        )
        assert_equal(np.load(tool.folder / "x.npy"), np.full(size, float(size)))
        return re.search("compiled|from the cache", said.stderr)[0]

    assert (source(), source(), source(64)) == ("compiled", "from the cache", "from the cache")
    (entry,) = cache.iterdir()
    assert (cache.stat().st_mode | entry.stat().st_mode) & 0o077 == 0
    entry.write_bytes(entry.read_bytes()[:-100])
    assert (source(), source()) == ("compiled", "from the cache")
    os.chmod(cache, 0o777)
    assert source() == "compiled"
