// Each thread iterates, and colours, one pixel. A warp runs until its slowest pixel escapes, so it takes a compact
// patch of 8 x 4, in which counts are more alike than along a line.
// Bound by double-precision arithmetic.
#include "kernels/common/grid.hpp"
#include "kernels/mandelbrot/view.hpp"

namespace gpukit {
namespace {

constexpr int kColumns = 8;
constexpr int kRows = 16;

__device__ Escape iterate(Complex<double> c, std::uint32_t limit) {
  if (in_main_bulbs(c)) return {};
  Complex<double> z = c;
  for (std::uint32_t step = 0; step < limit; ++step) {
    const double re_squared = z.re * z.re;
    const double im_squared = z.im * z.im;
    if (re_squared + im_squared > 4) return {step + 1, z};
    z = {re_squared - im_squared + c.re, fma(2.0, z.re * z.im, c.im)};  // doubling is exact, so this fma is too
  }
  return {};
}

__global__ void mandelbrot_kernel(const __grid_constant__ View view, const TileGrid grid, Index first_row,
                                  Index end_row, void* out) {
  const Tile tile = grid.tile(blockIdx.x);
  const Index row = first_row + tile.row + threadIdx.y;
  const Index column = tile.column + threadIdx.x;
  if (row >= end_row || column >= view.width) return;
  const Index pixel = row * view.width + column;
  if (!view.coloured) {
    static_cast<std::uint32_t*>(out)[pixel] = iterate(view.point(row, column, 0), view.iterations).count;
    return;
  }
  Colour sum;
  for (int sample = 0; sample < view.samples * view.samples; ++sample) {
    const Complex<double> c = view.point(row, column, sample);
    view.shade(c, iterate(c, view.iterations), sum);
  }
  view.store(sum, static_cast<std::uint8_t*>(out) + 3 * pixel);
}

}  // namespace

void launch_mandelbrot(const View& view, Index first_row, Index rows, void* out, StreamHandle stream) {
  const TileGrid grid(rows, view.width, kRows, kColumns);
  mandelbrot_kernel<<<grid.blocks(), dim3(kColumns, kRows), 0, stream>>>(view, grid, first_row, first_row + rows, out);
}

}  // namespace gpukit
