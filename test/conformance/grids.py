"""Finite-volume matrices on a grid with zero boundary values."""

import numpy as np
from scipy import sparse


def diffusion(coefficients, flow=None):
    """Harmonic means on the faces. `flow` gives each axis's velocity, in cells' diffusions, which is taken upwind."""
    shape, size = coefficients.shape, coefficients.size
    diagonal, bands, offsets = np.zeros(shape), [], []
    for axis in range(len(shape)):
        stride, place = int(np.prod(shape[axis + 1 :])), np.indices(shape, sparse=True)[axis]
        for side, edge in ((-1, 0), (1, shape[axis] - 1)):
            other = np.where(place == edge, coefficients, np.roll(coefficients, -side, axis))
            weight = 2 * coefficients * other / (coefficients + other)
            weight = weight + (0 if flow is None else np.maximum(-side * flow[axis], 0))
            diagonal += weight
            band = np.where(place == edge, 0, -weight).ravel()
            bands.append(band[stride:] if side < 0 else band[: size - stride])
            offsets.append(side * stride)
    matrix = sparse.diags_array([diagonal.ravel(), *bands], offsets=[0, *offsets], format="csr")
    matrix.eliminate_zeros()
    return matrix


def jumps(side, block):
    """Cubes of `block` cells, each with a coefficient of 1 or 1e6 by chance."""
    high = np.random.default_rng(0).random((side // block,) * 3) < 0.3
    return diffusion(np.kron(np.where(high, 1e6, 1.0), np.ones((block,) * 3)))


def vortex(side, speed):
    """A flow that circles one axis and drifts along it."""
    _, y, x = (np.indices((side,) * 3, sparse=True)[axis] / side - 0.5 for axis in range(3))
    return diffusion(np.ones((side,) * 3), [np.float64(speed / 4), 2 * speed * x, -2 * speed * y])
