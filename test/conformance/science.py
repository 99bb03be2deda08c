"""What the tests of scientific formats share."""

import numpy as np
from harness import random

VOLUME = random((9, 20, 30), "uint16")

# Moves of a picture's pixels, each with the matrix that takes a result's (row, column, 1) to the input's (row, column).
TURN = np.cos(np.pi / 6), np.sin(np.pi / 6)
MOVES = {
    "convolve --kernel box:3": [[1, 0, 0], [0, 1, 0]],
    "eval 2*x": [[1, 0, 0], [0, 1, 0]],
    "sobel": [[1, 0, 0], [0, 1, 0]],
    "convolve --kernel box:5 --mode valid": [[1, 0, 2], [0, 1, 2]],
    "slice 3:15,4:": [[1, 0, 3], [0, 1, 4]],
    "slice 1::2,::-3": [[2, 0, 1], [0, -3, 29]],
    "pad --width 2:1,5": [[1, 0, -2], [0, 1, -5]],
    "resize --scale 0.5": [[2, 0, 0.5], [0, 2, 0.5]],
    "transpose": [[0, 1, 0], [1, 0, 0]],
    "rotate --angle 90": [[0, 1, 0], [-1, 0, 29]],
    "rotate --angle 30 --keep-size": [
        [TURN[0], TURN[1], 9.5 - TURN[0] * 9.5 - TURN[1] * 14.5],
        [-TURN[1], TURN[0], 14.5 + TURN[1] * 9.5 - TURN[0] * 14.5],
    ],
    "slice 2:,3: then rotate --angle 180 then resize --size 9x6": [[-3, 0, 18], [0, -3, 28]],
}
POINTS = np.array([[0, 0, 1], [1, 4, 1], [5, 2, 1]], float)  # of a result of a 20 x 30 picture


def move(gpukit, words, source, target, *options):
    """Runs one of MOVES, and returns where POINTS lie in the input."""
    command, *rest = words.split()
    first = [rest[0], source, *rest[1:]] if command == "eval" else [source, *rest]
    gpukit.json(command, *first, "-o", target, *options)
    return POINTS @ np.array(MOVES[words]).T


def axes_of(gpukit, word, *options):
    result = gpukit.json("info", word, *options)["result"]
    return result["dims"], result["spacing"], result["unit"]
