// Each block computes a 32 x 32 tile of the output, four pixels a thread. A warp takes a compact patch of 8 x 4, since
// at any angle that reads far fewer input rows than a line of 32 does.
// Bound by memory and by the first-level cache, which serves the overlap between neighbouring pixels.
#include "kernels/common/grid.hpp"
#include "kernels/rotate/rotation.hpp"

namespace gpukit {
namespace {

constexpr int kSide = 32;
constexpr int kRowsAtOnce = kBlockThreads / kSide;
constexpr int kPixels = kSide / kRowsAtOnce;

// Whether every tap of the tile lies inside the input. The map is linear, so the corners decide.
template <int kTaps>
__device__ bool is_interior(const Rotation& r, int top, int left) {
  const double reach = (fabs(r.cosine) + fabs(r.sine)) * (kSide / 2) + kTaps;
  const double y = r.source_y(top + kSide / 2, left + kSide / 2);
  const double x = r.source_x(top + kSide / 2, left + kSide / 2);
  return y > reach && y + reach < r.height && x > reach && x + reach < r.width && top + kSide <= r.out_height &&
         left + kSide <= r.out_width;
}

template <class Sample, int kTaps>
__global__ void __launch_bounds__(kBlockThreads)
    rotate_kernel(const __grid_constant__ Rotation r, const TileGrid grid, const Sample* __restrict__ in,
                  Filtered<Sample>* __restrict__ out) {
  using T = Filtered<Sample>;
  const Tile tile = grid.tile(blockIdx.x);
  const int top = static_cast<int>(tile.row);
  const int left = static_cast<int>(tile.column);
  const int warp = static_cast<int>(threadIdx.x / 32);
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int y = top + warp / 4 * 4 + lane / 8;
  const int x = left + warp % 4 * 8 + lane % 8;

  // Without branches, the loads of all four pixels are in flight together.
  if (kTaps <= 2 && r.channels == 1 && is_interior<kTaps>(r, top, left)) {
    T values[kPixels];
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      const Taps<T, kTaps> rows(r.source_y(y + p * kRowsAtOnce, x));
      const Taps<T, kTaps> columns(r.source_x(y + p * kRowsAtOnce, x));
      const Sample* const corner = in + Index{rows.first} * r.width + columns.first;
      values[p] = interpolate<kTaps>(rows, columns, [&](int i, int j) -> T { return corner[Index{i} * r.width + j]; });
    }
#pragma unroll
    for (int p = 0; p < kPixels; ++p) out[Index{y + p * kRowsAtOnce} * r.out_width + x] = values[p];
    return;
  }

  if (x >= r.out_width) return;
#pragma unroll 1
  for (int row = y; row < smaller(top + kSide, r.out_height); row += kRowsAtOnce)
    rotate_pixel<kTaps>(r, in, out, row, x);
}

}  // namespace

void launch_rotation(const Rotation& rotation, const void* in, void* out, StreamHandle stream) {
  const TileGrid grid(rotation.out_height, rotation.out_width, kSide, kSide);
  visit_rotation(rotation, [&]<class Sample, class Count>(Sample, Count) {
    rotate_kernel<Sample, Count::value><<<grid.blocks(), kBlockThreads, 0, stream>>>(
        rotation, grid, static_cast<const Sample*>(in), static_cast<Filtered<Sample>*>(out));
  });
}

}  // namespace gpukit
