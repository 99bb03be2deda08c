"""mandelbrot's counts on the card."""

import itertools

import cupy as cp
import numpy as np
from measure import Row, ran, report, speed_row
from on_card import device_time
from PIL import Image
from processes import locations

PLAIN = cp.RawKernel(
    """extern "C" __global__
void plain(unsigned* counts, int side, double x, double y, double spacing, unsigned limit) {
  const int column = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  const double a = x + (column - (side - 1) / 2.0) * spacing, b = y - (row - (side - 1) / 2.0) * spacing;
  double re = 0, im = 0;
  unsigned n = 0;
  for (; n < limit && re * re + im * im <= 4; ++n) {
    const double next = re * re - im * im + a;
    im = 2 * re * im + b;
    re = next;
  }
  counts[row * side + column] = re * re + im * im > 4 ? n : 0;
}""",
    "plain",
)


def counts(options):
    done = report(f"mandelbrot {options} --backend gpu --repeat 5 -o out.npy")
    return cp.load("out.npy"), done["timing_ms"]["compute"] / 1e3, done


def plain_views():
    side, limit = 8192, 10000
    theirs = cp.empty((side, side), "uint32")
    for name, x, y, zoom, target in [
        ("the whole set", -0.5, 0.0, 1, 5),
        ("no interior", -0.77568377, 0.13646737, 1e6, 1),
    ]:
        arguments = (theirs, np.int32(side), x, y, 4 / zoom / side, np.uint32(limit))
        peer = device_time(lambda arguments=arguments: PLAIN((side // 16,) * 2, (16, 16), arguments), 1)
        ours, seconds, done = counts(
            f"--size {side}x{side} --center={x},{y} --zoom {zoom} --iterations {limit} --arithmetic double"
        )
        yield speed_row(f"{name}, 8192 x 8192, 10,000 iterations, double", seconds, "CuPy", peer, target, ran(done))
        same, inside = float((ours == theirs).mean()), float((theirs == 0).mean())
        yield Row("the same, equal counts", f"{same:.3%}", f"{inside:.3%} inside", "", "99.9%", same >= 0.999)


def skipping():
    for (zoom, options), kind in itertools.product(list(locations())[1:], ["picture", "counts"]):
        name = "out.png" if kind == "picture" else "out.npy"
        results = []
        for way in ("on", "off"):
            done = report(f"mandelbrot {options} --size 960x540 --samples 1 --skipping {way} --backend gpu -o {name}")
            values = np.asarray(Image.open(name) if kind == "picture" else np.load(name), float)
            results.append((values, done["timing_ms"]["compute"] / 1e3))
        (ours, seconds), (whole, slow) = results
        alike = np.mean(np.abs(ours - whole) <= (8 if kind == "picture" else 0))
        work = f"skipping at zoom {zoom}, {kind}; {alike:.1%} {'within 8 levels' if kind == 'picture' else 'equal'}"
        yield speed_row(work, seconds, "without", slow, 10, ran(done))
