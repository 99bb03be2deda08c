"""Files of compressed chunks, beside the libraries that their users have."""

import functools
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

import h5py
import numpy as np
import tensorstore
import tifffile
import zarr
from measure import RUNS, Row, command, duration, peak_memory, python, remove, report, seconds_of, speed_row, wall_time
from scipy import ndimage

SIDE = 2048
CHUNK = (64, 256, 256)
CORES = len(os.sched_getaffinity(0))
GAUSSIAN = "convolve a.zarr --dims ZYX --kernel gaussian:2 --dtype uint16 --host-memory-limit 4G -o out.zarr"
DASK = """import dask.array, numpy, {module}
def blur(block):
    return {blur}.round().astype('uint16')
a = dask.array.from_zarr('a.zarr').rechunk((128, 512, 512))
a.map_overlap(blur, 8, 'none', dtype='uint16').rechunk({chunk}).to_zarr('out.zarr')"""
# h5py decompresses on one core, so its best user starts a process for each.
H5PY = """import mmap, multiprocessing, time, h5py, numpy
start = time.perf_counter()
with h5py.File('r.h5') as file:
    shape = file['a'].shape
a = numpy.ndarray(shape, 'uint16', mmap.mmap(-1, 2 * int(numpy.prod(shape))))
def read(z, y):
    box = numpy.s_[z : z + {0}, y : y + {1}]
    with h5py.File('r.h5') as file:
        file['a'].read_direct(a, box, box)
with multiprocessing.get_context('fork').Pool({cores}) as pool:
    pool.starmap(read, [(z, y) for z in range(0, shape[0], {0}) for y in range(0, shape[1], {1})], 1)
print(time.perf_counter() - start)
assert a[-1, -1].all()"""
BLURS = {
    "SciPy": ("scipy.ndimage", "scipy.ndimage.gaussian_filter(block, 2, output='float32')"),
    "CuPy": (
        "cupy, cupyx.scipy.ndimage",
        "cupyx.scipy.ndimage.gaussian_filter(cupy.asarray(block), 2, output='float32').round().astype('uint16').get()",
    ),
}
# This fills CuPy's cache of kernels, so that its one timed run compiles nothing.
COMPILING = "import numpy, {}; block = numpy.ones((99, 99, 99), 'uint16'); {}".format(*BLURS["CuPy"])


@functools.cache
def block():
    """Blobs under photon noise, as a microscope gives them. A stack repeats these four chunks."""
    rng = np.random.default_rng(0)
    blobs = ndimage.zoom(np.maximum(rng.standard_normal((4, 32, 32)) - 1, 0), (16, 16, 16), order=1)
    return rng.poisson(100 + 900 * blobs).astype("uint16")


def chunks_of(planes):
    """Each chunk's number along the axes, and that of its like in the block."""
    for z, y, x in np.ndindex(-(-planes // CHUNK[0]), SIDE // CHUNK[1], SIDE // CHUNK[2]):
        yield (z, y, x), (0, y % 2, x % 2)


def write_zarr(path, planes):
    zarr.create_array("block.zarr", data=block(), chunks=CHUNK, overwrite=True)
    zarr.create_array(path, shape=(planes, SIDE, SIDE), dtype="uint16", chunks=CHUNK)
    for number, like in chunks_of(planes):
        target = Path(path, "c", *map(str, number))
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(Path("block.zarr", "c", *map(str, like)), target)


def write_hdf5(path, planes):
    options = {"chunks": CHUNK, "compression": "gzip", "compression_opts": 1, "shuffle": True}
    with h5py.File("block.h5", "w") as small, h5py.File(path, "w") as file:
        source = small.create_dataset("a", data=block(), **options).id
        target = file.create_dataset("a", (planes, SIDE, SIDE), "uint16", **options).id
        for number, like in chunks_of(planes):
            stored = source.read_direct_chunk(tuple(np.multiply(like, CHUNK)))[1]
            target.write_direct_chunk(tuple(np.multiply(number, CHUNK)), stored)


def open_store(path):
    return tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": path}}).result()


def size_of(planes):
    return f"{planes * SIDE**2 / 2**29:g} GiB"


def reading(planes=512):
    a = np.tile(block(), (planes // 64, 4, 4))
    write_zarr("r.zarr", planes)
    write_hdf5("r.h5", planes)
    tifffile.imwrite("r.tif", a, compression="zlib", compressionargs={"level": 1}, ome=True, maxworkers=CORES)
    os.sync()
    mean, size = block().mean(dtype="float64"), size_of(planes)
    del a
    by_h5py = python(H5PY.format(*CHUNK, cores=CORES))
    peers = {
        "h5py, a process a core,": statistics.median(float(subprocess.check_output(by_h5py)) for _ in range(RUNS)),
        "TensorStore": seconds_of(lambda: open_store("r.zarr").read().result()),
        "tifffile": seconds_of(lambda: tifffile.imread("r.tif", maxworkers=CORES)),
    }
    files = (("HDF5 with deflate", "r.h5"), ("Zarr with zstd", "r.zarr"), ("TIFF with deflate", "r.tif"))
    for (work, name), peer in zip(files, peers.items(), strict=True):
        assert np.isclose(report(f"info {name}")["result"]["mean"], mean, rtol=1e-12)
        yield speed_row(f"Read {size}: {work}", wall_time(command(f"info {name} --json")), *peer, 1)


def new_store(planes):
    remove("a.zarr"), remove("out.zarr")
    write_zarr("a.zarr", planes)
    os.sync()  # or gpukit's first output would wait for the disk behind it


def require_blurred():
    column = ndimage.gaussian_filter(zarr.open_array("a.zarr")[:, :40, :40].astype(float), 2)[:, :32, :32]
    assert np.abs(zarr.open_array("out.zarr")[:, :32, :32] - column).max() < 0.51


def blurring(planes=512):
    new_store(planes)
    ours = wall_time(command(GAUSSIAN), "out.zarr")
    require_blurred()
    subprocess.run(python(COMPILING), check=True)
    for (peer, (module, blur)), target in zip(BLURS.items(), (5, 2), strict=True):
        script = python(DASK.format(module=module, blur=blur, chunk=CHUNK))
        theirs = wall_time(script, "out.zarr", runs=1)
        work = f"Gaussian of sigma 2, {size_of(planes)} from Zarr to Zarr"
        yield speed_row(work, ours, f"Dask with {peer}", theirs, target)


def large_store(planes=2048):
    new_store(planes)
    ours = wall_time(command(f"slice a.zarr {planes // 2} -o out.npy"))
    assert np.array_equal(np.load("out.npy"), zarr.open_array("a.zarr")[planes // 2])
    theirs = seconds_of(lambda: np.save("peer.npy", open_store("a.zarr")[planes // 2].read().result()))
    yield speed_row(f"One plane of a Zarr store of {size_of(planes)}", ours, "TensorStore", theirs, 1)

    start = time.perf_counter()
    peak = peak_memory(command(GAUSSIAN))
    ours = f"{duration(time.perf_counter() - start)}, {peak:.0f} MiB resident"
    require_blurred()
    yield Row("The Gaussian of that store, under `--host-memory-limit 4G`", ours, "", "", "at most 4096", peak <= 4096)
