"""The parts of a complex value, by the names of --part."""

import numpy as np

PARTS = {
    "real": np.real,
    "imag": np.imag,
    "magnitude": np.abs,
    "power": lambda z: np.abs(z) ** 2,
    "db": lambda z: 20 * np.log10(np.abs(z)),
    "phase": np.angle,
}
