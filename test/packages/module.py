"""The installed module works beside NumPy and Python's own OpenSSL, and leaves them their libraries."""

import importlib
import re
from pathlib import Path

import gpukit
import numpy as np

a = np.random.default_rng(0).normal(size=(300, 300))
np.testing.assert_allclose(gpukit.matmul(a, a), a @ a, atol=1e-9)
np.testing.assert_allclose(gpukit.svd(a).s, np.linalg.svd(a).S, atol=1e-9)
np.testing.assert_allclose(gpukit.sparse_solve("/given/real.npz", method="direct"), 1, atol=1e-9)
for name in ("a.tif", "a.h5", "a.fits", "a.zarr", "a.npz"):
    gpukit.write(name, a)
    np.testing.assert_array_equal(gpukit.read(name), a)

# An exception crosses gpukit's own copy of the C++ library.
with np.testing.assert_raises_regex(gpukit.Error, "inner sizes"):
    gpukit.matmul(a, a[:5])

# By now gpukit has opened HDF5, which brings an OpenSSL of its own.
importlib.import_module("ssl")
loaded = set(re.findall(r"/(lib[\w-]*ssl\.so\S*)", Path("/proc/self/maps").read_text()))
assert loaded == {"libssl.so.3", "libgpukit-ssl.so.3"}, loaded
assert Path(gpukit.__file__).with_suffix(".pyi").stat().st_size > 0
print("The module works")
