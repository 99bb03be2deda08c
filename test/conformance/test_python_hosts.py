"""The Python module in its host: threads, Ctrl-C, forks, Dask's workers, and CuPy and PyTorch on the same card."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from harness import assert_equal, backends, random, wait_until
from module import PATH, gk, interpreter, output_of
from scipy import ndimage


def mixed_calls(count, libraries=(np,), threads=8):
    """Small integers keep every result exact. One call in five fails."""

    def work(thread):
        rng = np.random.default_rng(thread)
        for turn in range(count // threads):
            a = rng.integers(-9, 9, (rng.integers(2, 40), 24)).astype("float32")
            library = libraries[turn // 5 % len(libraries)]
            x = library.asarray(a, device="cuda") if library.__name__ == "torch" else library.asarray(a)
            if turn % 5 == 0:
                with pytest.raises(gk.UsageError):
                    gk.matmul(x, x[:1])
                assert gk.last_report()["error"]["kind"] == "usage"
                continue
            got, expected = [
                lambda x, a: (gk.matmul(x, x.T), a @ a.T),
                lambda x, a: (gk.transpose(x), a.T),
                lambda x, a: (gk.sort(x), np.sort(a)),
                lambda x, a: (gk.eval("2 * x + 1", x=x), 2 * a + 1),
            ][turn % 5 - 1](x, a)
            assert type(got) is type(x)
            assert got.tolist() == expected.tolist()

    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads)))


def resident_bytes():
    with open("/proc/self/statm") as file:
        return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")


FLAT_ON_THE_HOST = """from test_python_hosts import *
mixed_calls(4000); before = resident_bytes(); mixed_calls(16000); print(resident_bytes() - before)"""


@pytest.mark.slow
def test_threads_call_at_once_in_flat_memory():
    assert int(output_of(FLAT_ON_THE_HOST)) < 8 << 20


ENDLESS = """import signal, sys, threading, gpukit
signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background job starts with it ignored
gpukit.transpose([[1.0]], backend=sys.argv[1])
threading.Timer(0.3, print, ["another thread runs"], {"flush": True}).start()
try:
    gpukit.mandelbrot(size="8000x8000", center="-0.75,0.0001", zoom=1e4, iterations=10**9, backend=sys.argv[1])
except KeyboardInterrupt:
    print(gpukit.transpose([[1, 2]], backend=sys.argv[1]).tolist())
"""


@backends
def test_a_long_call_lets_threads_run_and_ctrl_c_stops_it(backend):
    with subprocess.Popen(**interpreter(ENDLESS, backend), stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline() == "another thread runs\n"
            process.send_signal(signal.SIGINT)
            assert process.communicate(timeout=60)[0] == "[[1], [2]]\n"
        finally:
            process.kill()


FORKING = """import multiprocessing, sys, numpy as np, gpukit
a = np.ones((600, 600))
gpukit.median(a, size=3, backend=sys.argv[1])
with multiprocessing.get_context("fork").Pool(2) as pool:
    print([float(each.sum()) for each in pool.starmap(gpukit.matmul, [(a, a), (a[:2], a)])])
"""


@backends
def test_a_forked_child_works(backend):
    assert output_of(FORKING, backend) == "[216000000.0, 720000.0]\n"


@pytest.mark.slow
def test_a_dask_cluster_gives_one_process_result_though_a_worker_is_killed(tmp_path):
    distributed = pytest.importorskip("distributed")
    import dask.array
    import zarr

    volume = random((48, 96, 96), "uint16")
    gk.write(tmp_path / "in.zarr", volume, chunks="12x24x24")
    log = tmp_path / "workers"

    def slowly(block):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(0.05)
        return block

    place = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    cluster = distributed.LocalCluster(n_workers=3, threads_per_worker=1, env={"PYTHONPATH": PATH}, **place)
    with cluster, distributed.Client(cluster) as client:
        blocks = dask.array.from_zarr(str(tmp_path / "in.zarr"))
        filtered = blocks.map_overlap(gk.median, size=3, depth=1, boundary="none", meta=volume[:0, :0, :0])
        storing = filtered.map_blocks(slowly, meta=volume[:0, :0, :0]).to_zarr(
            str(tmp_path / "out.zarr"), compute=False
        )
        done = client.compute(storing)
        wait_until(lambda: log.exists() and len(set(log.read_text().split())) == 3, 120)
        assert not done.done()
        os.kill(int(log.read_text().split()[0]), signal.SIGKILL)
        done.result(timeout=200)
    assert_equal(zarr.open_array(tmp_path / "out.zarr")[...], gk.median(volume, size=3))
    assert_equal(gk.median(volume, size=3), ndimage.median_filter(volume, 3))


def check_side_streams(cp, torch):
    """The input's last write waits behind a long queue, and the result is read at once on the same stream."""
    with torch.cuda.stream(torch.cuda.Stream()):
        for value in (1.0, 2.0, 3.0):
            x = torch.zeros(2048, 2048, device="cuda")
            torch.cuda._sleep(200_000_000)
            assert gk.matmul(x.fill_(value), x).eq(2048 * value**2).all()
    with cp.cuda.Stream(non_blocking=True) as stream:
        busy = cp.ones((8192, 8192), "float32")
        for value in (1.0, 2.0, 3.0):
            x = cp.zeros((2048, 2048), "float32")
            busy @ busy @ busy
            x.fill(value)
            assert (gk.matmul(x, x) == 2048 * value**2).all()
        assert cp.cuda.get_current_stream() == stream


def check_layouts(cp, torch):
    a = random((70, 90))
    for x in (cp.asarray(a), torch.asarray(a, device="cuda")):
        for view in (np.s_[:], np.s_[1:, 1:], np.s_[::2, ::3], np.s_[:0]):
            for given, expected in ((x[view], a[view].T), (x[view].T, a[view])):
                got = gk.transpose(given)
                assert (type(got), got.device, got.tolist()) == (type(x), x.device, expected.tolist())
        assert gk.sort(x.ravel()[1:]).tolist() == np.sort(a.ravel()[1:]).tolist()
        np.testing.assert_allclose(gk.matmul(x, a.T).tolist(), a @ a.T, atol=1e-4)
        np.testing.assert_allclose(gk.svd(x).s.tolist(), np.linalg.svd(a)[1], atol=1e-4)
        assert gk.select("x > 2", x=x).tolist() == a[a > 2].tolist()
        assert gk.transpose(x, backend="cpu").tolist() == a.T.tolist()
        assert x.tolist() == a.tolist()
        assert gk.eval("2 * x", x=x, out=x) is x
        assert x.tolist() == (2 * a).tolist()
    assert gk.convert(torch.tensor([1 + 2j], device="cuda", requires_grad=True).conj()).tolist() == [1 - 2j]
    assert gk.transpose(torch.ones(2, 3)).device.type == "cpu"


def check_sparse(cp):
    from cupyx.scipy import sparse

    matrix = sparse.diags([cp.full(499, -1.0), cp.full(500, 4.0), cp.full(499, -1.0)], [-1, 0, 1], format="csr")
    b = cp.arange(500.0)
    for x in (gk.sparse_solve(matrix, b, tol=1e-12), gk.factorize(matrix, tol=1e-12)(b)):
        assert abs(matrix @ x - b).max() < 1e-8


def check_running_out_of_memory(cp):
    column = cp.ones((1 << 20, 1), "float32")
    with pytest.raises(MemoryError):
        gk.matmul(column, column.T)
    with pytest.raises(gk.OutOfMemoryError):
        gk.fft(column, memory_limit="1M")
    assert gk.matmul(column.T, column).tolist() == [[1 << 20]]


BESIDE_OTHERS = """import {}
from test_python_hosts import *
check_side_streams(cupy, torch); check_layouts(cupy, torch); check_sparse(cupy); check_running_out_of_memory(cupy)
mixed_calls(2400, (np, cupy, torch))"""


@pytest.mark.gpu
@pytest.mark.parametrize(
    "imports", ["gpukit; gpukit.fft([1.0], backend='gpu'); import cupy, torch", "torch, cupy, gpukit"]
)
def test_beside_cupy_and_pytorch(imports):
    for peer in ("cupy", "torch"):
        pytest.importorskip(peer)
    assert output_of(BESIDE_OTHERS.format(imports)) == ""
