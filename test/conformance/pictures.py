"""What the tests of picture files share."""

import io

import numpy as np
from harness import random, saved, wide
from PIL import Image, ImageCms
from scipy import ndimage

# The same calls give CMYK colours 2.5 levels apart, on average, under Little CMS 2.14 and 2.19. Pillow brings its own.
BETWEEN_LCMS_VERSIONS = 3


def pixels(gpukit, name):
    return np.asarray(Image.open(gpukit.folder / name))


def written(gpukit, *arguments, name="out.png"):
    gpukit.json(*arguments, "-o", name)
    return pixels(gpukit, name)


def scene(channels, shape=(45, 62)):
    a = ndimage.gaussian_filter(wide(random((*shape, channels), "uint8")), 3, axes=(0, 1))
    return np.squeeze(((a - a.min()) / np.ptp(a) * 255).astype("uint8"))


def encoded(picture, kind, **options):
    """As Pillow saves it."""
    return saved((Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture).save, kind, **options)


def in_srgb(picture):
    """A picture's colours by its profile, as Pillow finds them."""
    profile = ImageCms.ImageCmsProfile(io.BytesIO(picture.info["icc_profile"]))
    return wide(
        np.asarray(ImageCms.profileToProfile(picture, profile, ImageCms.createProfile("sRGB"), outputMode="RGB"))
    )
