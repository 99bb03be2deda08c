// Each block copies its part of the input, with the halo, to shared memory; each thread sums a column of 8 outputs.
// A column read into registers once serves a whole column of weights. A large kernel is taken in patches, so the
// tile's size does not depend on the kernel's.
// Bound by memory for a few weights, and by arithmetic for many.
#include "kernels/common/grid.hpp"
#include "kernels/convolve/direct.hpp"

namespace gpukit {
namespace {

constexpr int kStrip = 8;     // outputs a thread
constexpr int kColumns = 64;  // samples across a block
constexpr int kRows = kStrip * kBlockThreads / kColumns;
constexpr int kHalo = 64;  // the most samples that a patch reaches sideways

template <class Sample, class T, int kTileRows>
__device__ __forceinline__ void load_tile(const Stencil& s, const Sample* __restrict__ in, Index top, Index left,
                                          int width, T (&tile)[kTileRows][kColumns + kHalo]) {
  constexpr int kRowsAtOnce = kBlockThreads / kColumns;
  const int y = static_cast<int>(threadIdx.x / kColumns);
  const bool rows_inside = top >= 0 && top + kTileRows <= s.height;
  for (int x = static_cast<int>(threadIdx.x % kColumns); x < width; x += kColumns) {
    const Index sample = s.source_sample(left + x);
    if (rows_inside && sample != kOutside) {
      const Sample* const column = in + (top + y) * s.pitch() + sample;
#pragma unroll
      for (int r = 0; r < kTileRows; r += kRowsAtOnce) {
        if (y + r < kTileRows) tile[y + r][x] = column[r * s.pitch()];
      }
    } else {
#pragma unroll 1
      for (int r = y; r < kTileRows; r += kRowsAtOnce) {
        const Index row = s.source_row(top + r);
        tile[r][x] = row == kOutside || sample == kOutside ? static_cast<T>(s.fill) : in[row * s.pitch() + sample];
      }
    }
  }
}

template <class Sample, int kPatchRows>
__global__ void __launch_bounds__(kBlockThreads)
    tiled_kernel(const Stencil s, const TileGrid grid, int patch_columns, const Filtered<Sample>* __restrict__ weights,
                 const Sample* __restrict__ in, Filtered<Sample>* __restrict__ out) {
  using T = Filtered<Sample>;
  __shared__ T tile[kRows + kPatchRows - 1][kColumns + kHalo];
  __shared__ T patch[kHalo + 1][kPatchRows];
  const Tile corner = grid.tile(blockIdx.x);
  const int x = static_cast<int>(threadIdx.x % kColumns);
  const int y = static_cast<int>(threadIdx.x / kColumns) * kStrip;
  const int step = static_cast<int>(smaller<Index>(s.channels, kHalo));

  T sums[kStrip] = {};
  for (Index patch_top = 0; patch_top < s.rows; patch_top += kPatchRows) {
    for (Index patch_left = 0; patch_left < s.columns; patch_left += patch_columns) {
      const int columns = static_cast<int>(smaller<Index>(patch_columns, s.columns - patch_left));
      load_tile(s, in, corner.row + s.top + patch_top, corner.column + (s.left + patch_left) * s.channels,
                kColumns + (columns - 1) * step, tile);
      for (int i = static_cast<int>(threadIdx.x); i < columns * kPatchRows; i += kBlockThreads) {
        const Index row = patch_top + i % kPatchRows;
        patch[i / kPatchRows][i % kPatchRows] =
            row < s.rows ? weights[row * s.columns + patch_left + i / kPatchRows] : 0;
      }
      __syncthreads();

      for (int c = 0; c < columns; ++c) {
        T column[kStrip + kPatchRows - 1];
#pragma unroll
        for (int r = 0; r < kStrip + kPatchRows - 1; ++r) column[r] = tile[y + r][x + c * step];
#pragma unroll
        for (int r = 0; r < kPatchRows; ++r) {
          const T weight = patch[c][r];
          if (weight == 0) continue;
#pragma unroll
          for (int i = 0; i < kStrip; ++i) sums[i] += weight * column[r + i];
        }
      }
      __syncthreads();
    }
  }

  if (corner.column + x >= s.out_pitch()) return;
#pragma unroll
  for (int i = 0; i < kStrip; ++i) {
    if (corner.row + y + i < s.out_height) out[(corner.row + y + i) * s.out_pitch() + corner.column + x] = sums[i];
  }
}

}  // namespace

void launch_tiled_convolution(const Stencil& stencil, const void* weights, const void* in, void* out,
                              StreamHandle stream) {
  const TileGrid grid(stencil.out_height, stencil.out_pitch(), kRows, kColumns);
  const int patch_columns = static_cast<int>(kHalo / stencil.channels + 1);
  visit_sample(stencil.sample, [&]<class Sample>(Sample) {
    using T = Filtered<Sample>;
    const auto kernel = stencil.rows == 1 ? tiled_kernel<Sample, 1> : tiled_kernel<Sample, 9>;
    kernel<<<grid.blocks(), kBlockThreads, 0, stream>>>(stencil, grid, patch_columns, static_cast<const T*>(weights),
                                                        static_cast<const Sample*>(in), static_cast<T*>(out));
  });
}

}  // namespace gpukit
