// Each thread iterates, and colours, one pixel. A warp runs until its slowest pixel escapes, so it takes a compact
// patch of 8 x 4, in which counts are more alike than along a line.
// Bound by arithmetic; in deep views also by the wait for each step's entry of the reference.
#include "kernels/common/grid.hpp"
#include "kernels/mandelbrot/pixels.hpp"

namespace gpukit {
namespace {

constexpr int kPatch = 8;
constexpr int kPatches = 2;  // side by side in a block

struct NoPause {
  GPUKIT_PORTABLE void operator()() const {}
};

template <Arithmetic kArithmetic, bool kColoured>
__global__ void __launch_bounds__(kPatch* Band::kTileRows* kPatches)
    mandelbrot_kernel(const __grid_constant__ View view, const Band band, Index first, Index stride) {
  const Index row =
      (first + blockIdx.y) * stride % divide_up(band.rows, Band::kTileRows) * Band::kTileRows + threadIdx.y;
  const Index column = (Index{blockIdx.x} * kPatches + threadIdx.z) * kPatch + threadIdx.x;
  if (row < band.rows && column < view.width)
    render_pixels<kArithmetic, kColoured, 1>(view, band, row, column, NoPause{});
}

}  // namespace

void launch_mandelbrot(const View& view, const Band& band, Index first, Index count, Index stride,
                       StreamHandle stream) {
  const dim3 grid(static_cast<unsigned>(divide_up(view.width, Index{kPatch} * kPatches)), static_cast<unsigned>(count));
  with_arithmetic(view.arithmetic, [&]<Arithmetic kArithmetic>() {
    const auto kernel = view.coloured ? mandelbrot_kernel<kArithmetic, true> : mandelbrot_kernel<kArithmetic, false>;
    kernel<<<grid, dim3(kPatch, Band::kTileRows, kPatches), 0, stream>>>(view, band, first, stride);
  });
}

}  // namespace gpukit
