"""Files of compressed chunks, beside the libraries that their users have."""

import os

import dask.array
import h5py
import numpy as np
import tensorstore
import tifffile
import zarr
from measure import Row, command, duration, peak_memory, python, report, seconds_of, speed_row, wall_time
from scipy import ndimage

SIDE = 2048
CHUNK = (64, 256, 256)
CORES = len(os.sched_getaffinity(0))
GAUSSIAN = "convolve {} --dims ZYX --kernel gaussian:2 --dtype uint16 --host-memory-limit 4G -o out.zarr"
DASK = """import dask.array, numpy, {module}
def blur(block):
    return {blur}.round().astype('uint16')
a = dask.array.from_zarr('a.zarr').rechunk((128, 512, 512))
a.map_overlap(blur, 8, 'none', dtype='uint16').rechunk({chunk}).to_zarr('out.zarr')"""
BLURS = {
    "SciPy": ("scipy.ndimage", "scipy.ndimage.gaussian_filter(block, 2, output='float32')"),
    "CuPy": (
        "cupy, cupyx.scipy.ndimage",
        "cupyx.scipy.ndimage.gaussian_filter(cupy.asarray(block), 2, output='float32').round().astype('uint16').get()",
    ),
}


def stack(planes):
    """Blobs under photon noise, as a microscope gives them. One block of them repeats."""
    rng = np.random.default_rng(0)
    blobs = ndimage.zoom(np.maximum(rng.standard_normal((4, 32, 32)) - 1, 0), (16, 16, 16), order=1)
    block = dask.array.from_array(rng.poisson(100 + 900 * blobs).astype("uint16"), CHUNK)
    return dask.array.tile(block, (-(-planes // 64), 4, 4))[:planes]


def open_store(path):
    return tensorstore.open({"driver": "zarr3", "kvstore": {"driver": "file", "path": path}}).result()


def reading(planes=512):
    a = stack(planes).compute()
    dask.array.from_array(a, CHUNK).to_zarr("r.zarr")
    with h5py.File("r.h5", "w") as file:
        file.create_dataset("a", data=a, chunks=CHUNK, compression="gzip", compression_opts=1, shuffle=True)
    tifffile.imwrite("r.tif", a, compression="zlib", compressionargs={"level": 1}, ome=True, maxworkers=CORES)
    mean, size = a.mean(dtype="float64"), f"{a.nbytes / 2**30:g} GiB"
    del a
    for work, name, peer, read, target in (
        ("HDF5 with deflate", "r.h5", "h5py", lambda: h5py.File("r.h5")["a"][()], 5),
        ("Zarr with zstd", "r.zarr", "TensorStore", lambda: open_store("r.zarr").read().result(), 1),
        ("TIFF with deflate", "r.tif", "tifffile", lambda: tifffile.imread("r.tif", maxworkers=CORES), 2),
    ):
        assert np.isclose(report(f"info {name}")["result"]["mean"], mean, rtol=1e-12)
        ours = wall_time(command(f"convert {name} --json"))
        yield speed_row(f"Read {size}: {work}", ours, peer, seconds_of(read), target)


def large_store(planes=2048):
    stack(planes).to_zarr("a.zarr")
    stack(planes // 10).to_zarr("tenth.zarr")
    size = f"{planes * SIDE**2 / 2**29:g} GiB"
    ours = wall_time(command(f"slice a.zarr {planes // 2} -o out.npy"))
    assert np.array_equal(np.load("out.npy"), zarr.open_array("a.zarr")[planes // 2])
    theirs = seconds_of(lambda: np.save("peer.npy", open_store("a.zarr")[planes // 2].read().result()))
    yield speed_row(f"One plane of a Zarr store of {size}", ours, "TensorStore", theirs, 1)

    ours = wall_time(command(GAUSSIAN.format("a.zarr")), "out.zarr", runs=2)
    column = ndimage.gaussian_filter(zarr.open_array("a.zarr")[:, :40, :40].astype(float), 2)[:, :32, :32]
    assert np.abs(zarr.open_array("out.zarr")[:, :32, :32] - column).max() < 0.51
    peak = peak_memory(command(GAUSSIAN.format("a.zarr")))
    yield Row("Its Gaussian's peak resident memory", f"{peak:.0f} MiB", "", "", "at most 4096", peak <= 4096)
    start = wall_time(command("gen ones --shape 2x2 then eval x+1 --backend gpu"))
    tenth = wall_time(command(GAUSSIAN.format("tenth.zarr")), "out.zarr")
    share = (tenth - start) / (ours - start)
    yield Row("The same at a tenth of the size", duration(tenth), "", f"{share:.0%} of the time", "about 10%", None)
    for (peer, (module, blur)), target in zip(BLURS.items(), (5, 2), strict=True):
        theirs = wall_time(python(DASK.format(module=module, blur=blur, chunk=CHUNK)), "out.zarr", runs=1)
        yield speed_row(f"Gaussian of sigma 2, {size} from Zarr to Zarr", ours, f"Dask with {peer}", theirs, target)
