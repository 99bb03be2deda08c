// Each block computes a tile of the output, several pixels a thread. A warp takes a compact patch of 8 x 4, since at
// any angle that reads far fewer input rows than a line of 32 does. Bound by memory and by the first-level cache, which
// serves the overlap between neighbouring pixels.
#include "kernels/common/grid.hpp"
#include "kernels/rotate/rotation.hpp"

namespace gpukit {
namespace {

constexpr int kColumns = 32;
constexpr int kRowsAtOnce = kBlockThreads / kColumns;
constexpr int kPixels = 4;  // a thread
constexpr int kRows = kPixels * kRowsAtOnce;

template <class Sample, int kTaps>
__global__ void __launch_bounds__(kBlockThreads)
    rotate_kernel(const __grid_constant__ Rotation r, const TileGrid grid, const Sample* __restrict__ in,
                  Filtered<Sample>* __restrict__ out) {
  using T = Filtered<Sample>;
  const Tile tile = grid.tile(blockIdx.x);
  const int top = static_cast<int>(tile.row);
  const int left = static_cast<int>(tile.column);
  const int bottom = smaller(top + kRows, r.out_height);
  const Cover cover = r.cover(top, left, kRows, kColumns);
  if (cover == Cover::kNone) {
    const Index length = Index{smaller(kColumns, r.out_width - left)} * r.channels;
    for (Index i = threadIdx.x % kColumns; i < length; i += kColumns) {
      const T fill = static_cast<T>(r.fill_of(static_cast<int>(r.channels == 1 ? 0 : i % r.channels)));
      for (Index row = top + threadIdx.x / kColumns; row < bottom; row += kRowsAtOnce)
        out[(row * r.out_width + left) * r.channels + i] = fill;
    }
    return;
  }

  const int warp = static_cast<int>(threadIdx.x / 32);
  const int lane = static_cast<int>(threadIdx.x % 32);
  const int y = top + warp / 4 * 4 + lane / 8;
  const int x = left + warp % 4 * 8 + lane % 8;

  // Without branches, the loads of all of a thread's pixels are in flight together.
  if (kTaps <= 2 && r.channels == 1 && cover == Cover::kFull) {
    const double first_y = r.source_y(y, x);
    const double first_x = r.source_x(y, x);
    T values[kPixels];
#pragma unroll
    for (int p = 0; p < kPixels; ++p) {
      const Taps<T, kTaps> rows(first_y + r.cosine * (p * kRowsAtOnce));
      const Taps<T, kTaps> columns(first_x - r.sine * (p * kRowsAtOnce));
      const Sample* const corner = in + Index{rows.first} * r.width + columns.first;
      values[p] = interpolate<kTaps>(rows, columns, [&](int i, int j) -> T { return corner[Index{i} * r.width + j]; });
    }
#pragma unroll
    for (int p = 0; p < kPixels; ++p) out[Index{y + p * kRowsAtOnce} * r.out_width + x] = values[p];
    return;
  }

  if (x >= r.out_width) return;
#pragma unroll 1
  for (int row = y; row < bottom; row += kRowsAtOnce) rotate_pixel<kTaps>(r, in, out, row, x);
}

}  // namespace

void launch_rotation(const Rotation& rotation, const void* in, void* out, StreamHandle stream) {
  const TileGrid grid(rotation.out_height, rotation.out_width, kRows, kColumns);
  visit_rotation(rotation, [&]<class Sample, class Count>(Sample, Count) {
    rotate_kernel<Sample, Count::value><<<grid.blocks(), kBlockThreads, 0, stream>>>(
        rotation, grid, static_cast<const Sample*>(in), static_cast<Filtered<Sample>*>(out));
  });
}

}  // namespace gpukit
