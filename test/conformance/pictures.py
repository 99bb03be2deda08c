"""What the tests of picture files share."""

import numpy as np
from harness import random, saved, wide
from PIL import Image
from scipy import ndimage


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
