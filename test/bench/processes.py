"""Whole processes, from files to files, with no CUDA context alive elsewhere."""

import contextlib
import json
import os
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import numpy as np
from measure import (
    Row,
    command,
    duration,
    generate,
    peak_memory,
    python,
    ran,
    remove,
    report,
    require_same,
    speed_row,
    wall_time,
)
from scipy import ndimage


def script(module, expression, imports=""):
    return python(f"import {module} as xp{imports}; xp.save('peer.npy', {expression})")


def seconds_when_running(module, expression, runs=5):
    """The script's work in a Python that has done it before, and so has started all that it needs."""
    code = f"""import os, statistics, timeit, {module} as xp
work = lambda: xp.save('peer.npy', {expression})
work()
print(statistics.median(timeit.repeat(work, lambda: os.remove('peer.npy'), number=1, repeat={runs})))"""
    return float(subprocess.check_output(python(code)))


PRODUCT = "xp.load('a.npy') @ xp.load('b.npy')"
SPECTRUM = "xp.fft.fft2(xp.load('a.npy'))"
TRANSPOSED = "xp.ascontiguousarray(xp.load('a.npy').T)"


def fastest(scripts, ours, tolerance):
    """Each script runs once and is checked against gpukit's result; the fastest is then timed."""
    first = {}
    for name, words in scripts.items():
        first[name] = wall_time(words, "peer.npy", runs=1)
        require_same(ours, "peer.npy", tolerance)
    # A first run may fill caches, so a near second is timed too.
    times = {name: wall_time(scripts[name], "peer.npy") for name in scripts if first[name] < 3 * min(first.values())}
    best = min(times, key=times.get)
    return f"{best} script", times[best]


def against_scripts(work, text, scripts, target, tolerance=1e-4, runs=5):
    done = report(f"{text} -o out.npy")
    peer = fastest(scripts, "out.npy", tolerance)
    return speed_row(work, wall_time(command(f"{text} -o out.npy"), runs=runs), *peer, target, ran(done))


@contextlib.contextmanager
def warm():
    """The environment of a program beneath `gpukit warm`."""
    with subprocess.Popen(
        [*command("warm -- sh -c"), "echo $GPUKIT_WARM; cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        environment = {**os.environ, "GPUKIT_WARM": process.stdout.readline().strip()}
        assert report("gen ones --shape 1 --backend gpu", environment)["warm"]
        yield environment


def require_edges(ours, picture):
    np.save("peer.npy", np.hypot(ndimage.sobel(picture, 0), ndimage.sobel(picture, 1)))
    require_same(ours, "peer.npy")


def small_jobs():
    generate("a.npy", "20x20"), generate("b.npy", "20x20", seed=1)
    work = "matmul 20 x 20, which times little but the start of each program"
    yield against_scripts(work, "matmul a.npy b.npy", {"NumPy": script("numpy", PRODUCT)}, 15, runs=31)

    job = command(f"sobel {generate('a.npy', '512x512')} --backend gpu -o out.npy")
    subprocess.run(job, check=True)
    require_edges("out.npy", np.load("a.npy"))
    cold = wall_time(job, runs=5)
    with warm() as environment:
        wall_time(job, runs=1, env=environment)
        require_edges("out.npy", np.load("a.npy"))
        yield speed_row(
            "sobel 512 x 512 on the GPU, under `warm`",
            wall_time(job, runs=31, env=environment),
            "the same, cold,",
            cold,
            20,
        )


def large_jobs():
    generate("a.npy", "8192x8192"), generate("b.npy", "8192x8192", seed=1)
    scripts = {"NumPy": script("numpy", PRODUCT), "CuPy": script("cupy", PRODUCT)}
    yield against_scripts("matmul float32 8192", "matmul a.npy b.npy", scripts, 3)
    running = {name: seconds_when_running(name.lower(), PRODUCT) for name in scripts}
    with warm() as environment:
        done = report("matmul a.npy b.npy -o out.npy", environment)
        require_same("out.npy", "peer.npy")
        yield speed_row(
            "the same, under `warm`",
            wall_time(command("matmul a.npy b.npy -o out.npy"), runs=5, env=environment),
            f"{min(running, key=running.get)}, already running,",
            min(running.values()),
            1,
            ran(done),
        )

    scripts = {
        "SciPy": script("numpy", "scipy.fft.fft2(xp.load('a.npy'), workers=-1)", ", scipy.fft"),
        "CuPy": script("cupy", SPECTRUM),
    }
    yield against_scripts("fft float32 8192 x 8192", "fft a.npy", scripts, 2)
    scripts = {"NumPy": script("numpy", TRANSPOSED), "CuPy": script("cupy", TRANSPOSED)}
    yield against_scripts("transpose float32 8192 x 8192", "transpose a.npy", scripts, 4, tolerance=0)


def larger_than_the_limit():
    generate("a.npy", "16384x16384"), generate("b.npy", "16384x16384", seed=1), generate("tiny.npy", "8x8")
    job = "matmul a.npy b.npy --backend gpu -o"
    done = report(f"{job} out.npy --memory-limit 1G")
    report(f"{job} peer.npy --verify")
    require_same("out.npy", "peer.npy")
    unlimited = wall_time(command(f"{job} peer.npy"), "peer.npy")
    limited = wall_time(command(f"{job} out.npy --memory-limit 1G"))
    yield Row(
        "matmul float32 16384, `--memory-limit 1G`",
        f"{duration(limited)} ({done['pieces']} pieces)",
        f"no limit {duration(unlimited)}",
        f"{limited / unlimited:.2f}x the time",
        "at most 1.5x",
        limited <= 1.5 * unlimited,
    )

    remove("out.npy")
    large, tiny = (
        peak_memory(command(f"matmul {inputs} --variant register-tiled -o out.npy"))
        for inputs in ("a.npy b.npy", "tiny.npy tiny.npy")
    )
    yield Row(
        "host memory, matmul float32 16384 on the GPU",
        f"{large:.0f} MiB",
        f"8 x 8 input {tiny:.0f} MiB",
        f"{large - tiny:+.0f} MiB",
        "at most +256 MiB",
        large - tiny <= 256,
    )


CUPY_LOOP = """
import os, threading, cupy as cp, numpy as np
from concurrent.futures import ThreadPoolExecutor
from cupyx.scipy import ndimage
os.mkdir('peer')
weights = cp.asarray([[1, 2, 3], [4, 5, 6], [7, 8, 10]], 'float32')
cp.cuda.runtime.deviceSynchronize()
def work(name):
    a = ndimage.convolve(cp.asarray(np.load('in/' + name)), weights)
    np.save('peer/' + name, cp.hypot(ndimage.sobel(a, 0), ndimage.sobel(a, 1)).get())
own = threading.local()
def use_own_stream():
    own.stream = cp.cuda.Stream(non_blocking=True).use()
with ThreadPoolExecutor(8, initializer=use_own_stream) as pool:
    list(pool.map(work, sorted(os.listdir('in'))))
"""
COPY = "mkdir peer; ls in | sed s,^,in/, | xargs -P $(nproc) -n 4 cp --reflink=never -t peer"
CHAIN = "-q -o out/{name} -- convolve --kernel 1,2,3;4,5,6;7,8,10 then sobel"


def fill(folder, count, side):
    remove(folder)
    Path(folder).mkdir()
    a = np.random.default_rng(0).random((side, side), "float32")
    for i in range(count):
        np.save(f"{folder}/{i:05}.npy", a + np.float32(i % 100) * a[i % side])


def batches():
    fill("in", 200, 2048)
    copying = wall_time(["sh", "-c", COPY], "peer")
    loop = wall_time(python(CUPY_LOOP), "peer")
    os.sync()
    loop_to_disk = wall_time(python(CUPY_LOOP + "os.sync()"), "peer")
    for backend in ("gpu", "auto"):
        job = command(f"batch in --backend {backend} {CHAIN}")
        wall_time(job, "out", runs=1)
        for name in ("00000.npy", "00123.npy", "00199.npy"):
            require_same(f"out/{name}", f"peer/{name}")
        seconds = wall_time(job, "out")
        work = f"batch of 200 x 2048 x 2048, `convolve then sobel`, `{backend}`"
        yield speed_row(work, seconds, "CuPy with 8 threads and streams", loop, 3)
        yield speed_row("the same", seconds, "that script, waiting for the disk as gpukit does,", loop_to_disk)
        yield speed_row("the same", seconds, "copying the files", copying)
    shutil.rmtree("peer")


def long_batches():
    per_file, memory = {}, {}
    for count in (2000, 20000):
        fill("in", count, 64)
        job = command(f"batch in --backend gpu {CHAIN}")
        remove("out")
        memory[count] = peak_memory(job)
        assert len(os.listdir("out")) == count
        last = f"{count - 1:05}.npy"
        require_edges(f"out/{last}", ndimage.convolve(np.load(f"in/{last}"), [[1, 2, 3], [4, 5, 6], [7, 8, 10]]))
        with warm() as environment:  # or the start of the GPU would flatter the longer batch
            per_file[count] = wall_time(job, "out", env=environment) / count
    ratio = per_file[20000] / per_file[2000]
    yield Row(
        "batch of 20,000 small inputs on the GPU, a file",
        f"{per_file[20000] * 1e6:.0f} us",
        f"2,000 inputs {per_file[2000] * 1e6:.0f} us",
        f"{ratio:.2f}x the time",
        "at most 1.1x",
        ratio <= 1.1,
    )
    growth = (memory[20000] - memory[2000]) * 2**20 / 18000
    yield Row(
        "the same, host memory",
        f"{memory[20000]:.0f} MiB",
        f"2,000 inputs {memory[2000]:.0f} MiB",
        f"{growth:+.0f} bytes an input",
        "the names only",
        growth <= 512,
    )


SPARSE_SCRIPT = """
import {0} as xp, scipy.io, {1}.sparse as sparse, {1}.sparse.linalg as linalg
a = sparse.csr_matrix(scipy.io.mmread('a.mtx', spmatrix=False).tocsr())
xp.save('peer.npy', linalg.cg(a, xp.load('b.npy'), rtol=1e-8)[0])
"""


def sparse_job():
    report("gen poisson --shape 128x128x128 -o a.mtx")
    report(f"matmul a.mtx {generate('x.npy', 128**3, 'float64')} -o b.npy")
    scripts = {
        "SciPy": python(SPARSE_SCRIPT.format("numpy", "scipy")),
        "CuPy": python(SPARSE_SCRIPT.format("cupy", "cupyx.scipy")),
    }
    plain = "sparse-solve a.mtx b.npy -q --method cg --precond none -o out.npy"
    done = report(plain)
    name, peer = fastest(scripts, "out.npy", 1e-4)
    work = "Poisson 128^3 from `.mtx`, by CG with no preconditioner"
    yield speed_row(work, wall_time(command(plain), runs=5), name, peer, 1, ran(done))
    job = "sparse-solve a.mtx b.npy -q -o out.npy"
    done = report(job)
    require_same("out.npy", "peer.npy")
    work = f"the same by gpukit's own choice, {done['result']['method']} with {done['result']['precond']}"
    yield speed_row(work, wall_time(command(job), runs=5), f"{name}, plain CG,", peer, 3, ran(done))


def locations():
    """Each of the corpus's views as its zoom and its options, the shallowest first."""
    views = [json.loads(path.read_text()) for path in Path(os.environ["GPUKIT_CORPUS"]).glob("mandelbrot/*.json")]
    for view in sorted(views, key=lambda view: Decimal(view["zoom"])):
        options = f"--center={view['re']},{view['im']} --zoom {view['zoom']} --iterations {view['iterations']}"
        yield f"{Decimal(view['zoom']):.0e}".replace("+", ""), options


def deep_zooms():
    for zoom, options in locations():
        job = f"mandelbrot {options} --size 3840x2160 -o out.png"
        done, seconds = report(job), wall_time(command(job), "out.png", runs=1)
        yield Row(
            f"zoom {zoom}, 3840 x 2160, to PNG, cold",
            f"{duration(seconds)} {ran(done)}",
            "",
            "",
            "under 3 s",
            seconds < 3,
        )
