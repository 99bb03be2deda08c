"""Expressions, selection, sorting and scans on the card."""

import cupy as cp
from measure import generate, speed_row
from on_card import copy_time, device_time, ours, row

COUNT = 2**28


def arrays():
    return cp.load(generate("a.npy", COUNT)), cp.load(generate("b.npy", COUNT, seed=1))


def fused():
    a, b = arrays()
    copy = copy_time(a)
    formula = cp.fuse(kernel_name="formula")(lambda a, b: 2 * a + 3 * cp.sin(b))
    dot = cp.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "dot")
    for text, peers, arrays_moved, expected in [
        ("2*a+3*sin(b)", {"`cupy.fuse`": formula}, 3, 2 * a + 3 * cp.sin(b)),
        ("sum(a*b)", {"CuPy's `ReductionKernel`": dot, "`cupy.dot`": cp.dot}, 2, cp.sum(a * b, dtype="float64")),
    ]:
        seconds, _ = ours(f"eval {text} a=a.npy b=b.npy --backend gpu", expected, tolerance=1e-6)
        times = {name: device_time(lambda peer=peer: peer(a, b), 3) for name, peer in peers.items()}
        yield speed_row(f"`{text}`, 2^28 float32", seconds, "its bytes at copy speed", copy * arrays_moved / 2, 0.9)
        yield speed_row("the same", seconds, min(times, key=times.get), min(times.values()))


def primitives():
    a = cp.load("a.npy")
    for work, text, peer, target, expected in [
        ("select half", "select x>0", lambda: a[a > 0], 4, None),
        ("sort", "sort", lambda: cp.sort(a), 0.95, None),
        ("scan", "scan", lambda: cp.cumsum(a), 0.95, cp.cumsum(a, dtype="float64")),
    ]:
        options = {"tolerance": 0} if expected is None else {"tolerance": 1e-6}
        expected = peer() if expected is None else expected
        yield row(
            f"{work}, 2^28 float32",
            f"{text} a.npy --backend gpu",
            expected,
            "CuPy",
            device_time(peer, 3),
            target,
            **options,
        )


def along_axes():
    a = cp.load(generate("a.npy", "16x2048x2048"))
    for text, peer in [
        ("eval sum(x,axis=0)", lambda: a.sum(0)),
        ("eval std(x,axis=-1)", lambda: a.std(-1)),
        ("eval median(x,axis=0)", lambda: cp.median(a, 0)),
        ("sort", lambda: cp.sort(a)),
        ("scan", lambda: a.cumsum(-1)),
    ]:
        yield row(f"`{text}`, 16 x 2048 x 2048", f"{text} a.npy --backend gpu", peer(), "CuPy", device_time(peer, 2))
