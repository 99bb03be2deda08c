"""Finite-element systems beside cuDSS and SciPy. GPUKIT_SYSTEMS names a folder with the folders `large` and `small`,
each of files NAME.npz and NAME_b.npy."""

import functools
import json
import multiprocessing
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from measure import BINARY, Row, command, duration, report, seconds_of, speed_row, wall_time
from scipy import sparse
from scipy.sparse import linalg

PATIENCE = 20  # seconds, for splu


def systems(size, tall=False):
    for side in sorted(Path(os.environ["GPUKIT_SYSTEMS"], size).glob("*_b.npy")):
        path = side.with_name(side.name.removesuffix("_b.npy") + ".npz")
        with np.load(path) as file:
            if (file["shape"][0] > file["shape"][1]) == tall:
                yield path, f"sparse-solve {path} {side} -q -o out.npy", sparse.load_npz(path), np.load(side)


def backward_error(a, b, x):
    """With each row scaled to one size, so that a penalty hides nothing."""
    sizes = abs(a) @ np.ones(a.shape[1])
    return np.abs((b - a @ x) / sizes).max() / (np.abs(x).max() + np.abs(b / sizes).max())


def method_of(done):
    result = done["result"]
    return result.get("factorisation") or f"{result['iterations']} steps of {result['method']} with {result['precond']}"


def solving_seconds(done):
    return (done["timing_ms"]["total"] - done["timing_ms"]["read"] - done["timing_ms"]["write"]) / 1e3


def cold_rows(peers):
    for path, job, a, b in systems("large"):
        seconds = wall_time(command(job), runs=1)
        assert backward_error(a, b, np.load("out.npy")) < 1e-8, path
        peer = peers[path.stem]
        row = speed_row(f"`{path.stem}`, cold", seconds, "cuDSS", peer)
        yield row._replace(target=f"at most {duration(1.2 * peer + 1)}", met=seconds <= 1.2 * peer + 1)


def cudss_times():
    import cudss  # it starts the GPU, so only a process of its own may import it

    times = {}
    for path, _, a, b in systems("large"):
        if not times:
            cudss.solve_as_suits(a[:2000, :2000], b[:2000])
        analysis, rest, x = cudss.solve_as_suits(a, b)
        print(path.stem, f"cuDSS {analysis:.2f} + {rest:.2f} s, error {backward_error(a, b, x):.0e}", file=sys.stderr)
        times[path.stem] = analysis + rest
    return times


def square_systems():
    with multiprocessing.get_context("fork").Pool(1) as child:
        peers = child.apply(cudss_times)
    yield from cold_rows(peers)
    # The first job opens the libraries, and is not counted.
    jobs = [f"{BINARY} {job} --json" for _, job, _, _ in systems("large")]
    script = "\n".join([f"{jobs[0]} --method direct --backend gpu", *jobs])
    lines = subprocess.run([BINARY, "warm", "--", "sh", "-ec", script], stdout=subprocess.PIPE, check=True).stdout
    reports = dict(zip(peers, map(json.loads, lines.splitlines()[1:]), strict=True))
    for name, done in reports.items():
        print(name, method_of(done), f"{solving_seconds(done):.2f} s", json.dumps(done), file=sys.stderr)
    total = sum(map(solving_seconds, reports.values()))
    yield speed_row(f"All {len(peers)}, without start-up and files", total, "cuDSS", sum(peers.values()), 2)


def tall_systems():
    for path, job, a, b in systems("large", tall=True):
        done = report(job)
        peer = functools.partial(linalg.lsmr, a, b, atol=1e-8, btol=1e-8)
        residual = b - a @ np.load("out.npy")
        assert np.linalg.norm(a.T @ residual) <= 1e-8 * linalg.norm(a) * np.linalg.norm(residual)
        seconds = done["timing_ms"]["compute"] / 1e3
        yield speed_row(f"`{path.stem}`, least squares, without files", seconds, "`lsmr`", seconds_of(peer, 1), 10)


def stiffness_on_card(side):
    """That of `gen elasticity`, from the integrals of hats along each axis. A file of it would take 10 GB."""
    import cupy as cp
    from cupyx.scipy.sparse import csr_matrix

    def along(axis, first_slope, second_slope):
        """For each node and its three neighbours, in the places that those axes have among the entries."""
        hats = [
            np.array([[-1, -1], [1, 1]]) if slope else (1 + np.array([[1, -1], [-1, 1]]) / 3**0.5) / 2
            for slope in (first_slope, second_slope)
        ]
        brick, table = hats[0] @ hats[1].T / 2, np.zeros((side + 1, 3))
        table[:-1, 1:] += brick[0]
        table[1:, :-1] += brick[1]
        return cp.expand_dims(cp.asarray(table[axis == 0 :]), tuple(i for i in range(6) if i % 3 != axis))

    def integral(first, second):
        return functools.reduce(cp.multiply, [along(axis, axis == first, axis == second) for axis in range(3)])

    shear, lame, nodes = 1 / 2.6, 0.3 / 0.52, (side, side + 1, side + 1)
    values = cp.empty((*nodes, 3, 3, 3, 3, 3))
    for i, j in np.ndindex(3, 3):
        diagonal = sum(integral(axis, axis) for axis in range(3)) if i == j else 0
        values[:, :, :, i, :, :, :, j] = lame * integral(i, j) + shear * (integral(j, i) + diagonal)
    numbers = cp.pad(cp.arange(np.prod(nodes), dtype="int32").reshape(nodes), 1, constant_values=-1)
    around = cp.lib.stride_tricks.as_strided(numbers, (*nodes, 3, 3, 3), numbers.strides * 2)
    columns = cp.broadcast_to(3 * around[:, :, :, None, ..., None] + cp.arange(3, dtype="int32"), values.shape)
    stored = columns >= 0
    offsets = cp.pad(stored.reshape(-1, 81).sum(1).cumsum(), (1, 0)).astype("int32")
    return csr_matrix((values[stored], columns[stored], offsets), shape=(len(offsets) - 1,) * 2)


def jacobi_cg_seconds(side):
    import cupy as cp
    from cupyx.scipy.sparse.linalg import LinearOperator, cg

    a = stiffness_on_card(side)
    b = cp.asarray(np.load("load.npy"))
    cg(a, b, maxiter=2)
    start = time.perf_counter()
    weights = 1 / a.diagonal()
    x, failed = cg(a, b, rtol=1e-8, M=LinearOperator(a.shape, lambda r: weights * r, dtype=a.dtype))
    seconds = time.perf_counter() - start
    assert not failed and cp.abs(x - cp.load("out.npy")).max() < 1e-5 * cp.abs(x).max()
    return seconds


def ten_million(side=149):
    """A block under its own weight."""
    shape = f"{side}x{side}x{side}"
    np.save("load.npy", np.tile([0, 0, -1.0], side * (side + 1) ** 2))
    job = f"gen elasticity --shape {shape} --as k then sparse-solve k load.npy --coordinates k.coordinates -o out.npy"
    done = report(job)
    seconds, steps = done["stages"][1]["timing_ms"]["compute"] / 1e3, done["result"]["iterations"]
    work = f"`gen elasticity --shape {shape}` with `--coordinates`"
    yield Row(work, f"{duration(seconds)}, {steps} steps", "", "", "2 s, 40 steps", seconds <= 2 and steps <= 40)
    with multiprocessing.get_context("fork").Pool(1) as child:
        yield speed_row("The same", seconds, "CuPy's Jacobi CG", child.apply(jacobi_cg_seconds, [side]), 3)


def splu_seconds(a, b):
    return seconds_of(lambda: linalg.splu(a.tocsc()).solve(b), 1)


def on_the_cpu():
    """splu uses one core, so its runs share the machine, and all have the same deadline."""
    cases = list(systems("small"))
    ours = {}
    for path, job, a, b in cases:
        ours[path.stem] = report(f"{job} --backend cpu")["timing_ms"]["compute"] / 1e3
        assert backward_error(a, b, np.load("out.npy")) < 1e-8, path
    with multiprocessing.get_context("fork").Pool(len(cases)) as children:
        deadline = time.monotonic() + PATIENCE
        runs = [children.apply_async(splu_seconds, case[2:]) for case in cases]
        for run in runs:
            run.wait(max(0, deadline - time.monotonic()))
        theirs = dict(zip(ours, [run.get() if run.ready() else PATIENCE for run in runs], strict=True))
    print(ours, theirs, file=sys.stderr)
    yield speed_row(
        f"All {len(ours)} small ones, `--backend cpu`", sum(ours.values()), "`splu`", sum(theirs.values()), 5
    )
    worst = min(ours, key=lambda name: theirs[name] / ours[name])
    yield speed_row(f"The closest of those, `{worst}`", ours[worst], "`splu`", theirs[worst], 1)
