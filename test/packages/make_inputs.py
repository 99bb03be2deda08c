"""Writes, into the folder that is named, the inputs of jobs.sh that gpukit cannot write itself."""

import os
import sys

import h5py
import numpy as np
import pillow_heif
import scipy.sparse
import tifffile
import zarr
from astropy.io import fits
from PIL import Image, ImageCms

os.chdir(sys.argv[1])
values = np.arange(64 * 64 * 3).reshape(64, 64, 3).astype("uint8") // 64 * 64
np.save("expected.npy", values)
with h5py.File("lzf.h5", "w") as file:
    file.create_dataset("data", data=values, compression="lzf")
zarr.create_array("blosc.zarr", data=values, compressors=zarr.codecs.BloscCodec())
tifffile.imwrite("lerc.tif", values, compression="lerc")
fits.CompImageHDU(values.reshape(64, -1), compression_type="HCOMPRESS_1").writeto("hcompress.fits")
np.save("flat.npy", values.reshape(64, -1))
picture = Image.fromarray(values)
picture.save("plain.gif")
picture.save("profiled.png", icc_profile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
pillow_heif.from_pillow(picture).save("picture.heic")

# A cube of this size is worth MUMPS's while.
line = scipy.sparse.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(24, 24))
cube = scipy.sparse.kronsum(scipy.sparse.kronsum(line, line), line).tocsr()
scipy.sparse.save_npz("real.npz", cube)
scipy.sparse.save_npz("complex.npz", cube * (1 + 2j))
