// Each block copies its part of the input, with the halo, to shared memory; each thread sums a column of 32 outputs.
// A column that is read into registers once serves up to 16 weights, so nearly every instruction is a multiply-add.
// A large kernel is taken in patches, and a volume's plane by plane, so the tile's size does not depend on the
// kernel's. Bound by memory for a few weights, and by arithmetic for many.
#include "kernels/common/async_copy.cuh"
#include "kernels/common/grid.hpp"
#include "kernels/convolve/repair.cuh"

namespace gpukit {
namespace {

constexpr int kThreads = 128;
constexpr int kColumns = 64;  // samples across a block
constexpr int kHalo = 32;     // the most samples that a patch reaches sideways
constexpr int kPitch = kColumns + kHalo;
constexpr int kChunk = 16;  // weights of a column that are applied at once

template <class T>
constexpr int kStrip = 128 / sizeof(T);  // outputs a thread
template <class T>
constexpr int kRows = kStrip<T> * kThreads / kColumns;

struct Patch {
  int rows;
  int columns;
  int padded_rows;  // a column of weights starts on a chunk

  template <class T>
  [[nodiscard]] constexpr size_t shared_bytes() const {
    return ((kRows<T> + rows - 1) * kPitch + columns * padded_rows) * sizeof(T);
  }
};

// A warp takes whole rows, so that a lane's three columns go through the border rule only once. Where rows are aligned,
// the copy starts a little early so that it can be wide. Returns how many samples early.
template <class Sample, class T>
__device__ __forceinline__ int load_tile(const Stencil& s, const Sample* __restrict__ in, Index plane, Index top,
                                         Index left, int rows, int width, T* tile) {
  constexpr int kWarps = kThreads / 32;
  const int warp = static_cast<int>(threadIdx.x / 32);
  const int lane = static_cast<int>(threadIdx.x % 32);
  const Index pitch = s.pitch();
  if (plane != kOutside && top >= 0 && top + rows <= s.height && left >= 0 && left + width <= pitch) {
    constexpr int kWide = 16 / sizeof(T);
    const int early = static_cast<int>(left) & (kWide - 1);
    if (std::is_same_v<Sample, T> && pitch % kWide == 0 && early + width <= kPitch) {
      for (int x = kWide * lane; x < early + width; x += 32 * kWide) {
        const Sample* source = in + (plane * s.height + top + warp) * pitch + left - early + x;
#pragma unroll 4
        for (int r = warp; r < rows; r += kWarps, source += kWarps * pitch)
          start_wide_copy(&tile[r * kPitch + x], source);
      }
      return early;
    }
    const Sample* source = in + (plane * s.height + top + warp) * pitch + left + lane;
#pragma unroll 4
    for (int r = warp; r < rows; r += kWarps, source += kWarps * pitch) {
#pragma unroll
      for (int x = 0; x < kPitch; x += 32) {
        if (x < kColumns || x + lane < width) start_copy(&tile[r * kPitch + x + lane], source + x);
      }
    }
    return 0;
  }
#pragma unroll 1
  for (int x = lane; x < width; x += 32) {
    const Index sample = plane == kOutside ? kOutside : s.source_sample(left + x);
#pragma unroll 1
    for (int r = warp; r < rows; r += kWarps) {
      const Index row = top + r >= 0 && top + r < s.height ? top + r : outer_index(top + r, s.height, s.border);
      if (row == kOutside || sample == kOutside) {
        tile[r * kPitch + x] = static_cast<T>(s.fill);
      } else {
        start_copy(&tile[r * kPitch + x], in + (plane * s.height + row) * pitch + sample);
      }
    }
  }
  return 0;
}

// Applies `taps` rows of the patch. The search for that number, as a constant, runs once for all the columns.
template <int kTaps, class T>
__device__ __forceinline__ void accumulate(int taps, int columns, const T* tile, int step, const T* weights,
                                           int weight_step, T (&sums)[kStrip<T>]) {
  if constexpr (kTaps > 1) {
    if (taps < kTaps) return accumulate<kTaps - 1>(taps, columns, tile, step, weights, weight_step, sums);
  }
  struct alignas(16) Column {
    T weights[divide_up(kTaps, 4) * 4];
  };
#pragma unroll 1
  for (int c = 0; c < columns; ++c, tile += step, weights += weight_step) {
    const Column column = *reinterpret_cast<const Column*>(weights);
#pragma unroll
    for (int r = 0; r < kStrip<T> + kTaps - 1; ++r) {
      const T value = tile[r * kPitch];
#pragma unroll
      for (int i = 0; i < kStrip<T>; ++i) {
        if (r - i >= 0 && r - i < kTaps) sums[i] += column.weights[r - i] * value;
      }
    }
  }
}

template <class Sample>
__global__ void __launch_bounds__(kThreads, sizeof(Sample) == 8 ? 5 : 6)
    tiled_kernel(const __grid_constant__ Stencil s, const TileGrid grid, const Patch patch,
                 const Filtered<Sample>* __restrict__ weights, const Sample* __restrict__ in, const Target target) {
  using T = Filtered<Sample>;
  extern __shared__ uint4 shared[];
  T* const patch_weights = reinterpret_cast<T*>(shared);
  T* const tile = patch_weights + patch.columns * patch.padded_rows;
  const int x = static_cast<int>(threadIdx.x % kColumns);
  const int y = static_cast<int>(threadIdx.x / kColumns) * kStrip<T>;
  const int step = static_cast<int>(smaller<Index>(s.channels, kHalo));

  T sums[kStrip<T>] = {};
  for (int p = 0; p < s.planes; ++p) {
    for (int top = 0; top < s.rows; top += patch.rows) {
      for (int left = 0; left < s.columns; left += patch.columns) {
        const BlockTile corner = grid.tile(blockIdx.x);
        const int rows = smaller(patch.rows, static_cast<int>(s.rows) - top);
        const int columns = smaller(patch.columns, static_cast<int>(s.columns) - left);
        const Index z = corner.layer + s.front + p;
        if (p + top + left > 0) __syncthreads();
        const int early = load_tile(s, in, z >= 0 && z < s.depth ? z : outer_index(z, s.depth, s.border),
                                    corner.row + s.top + top, corner.column + (s.left + left) * s.channels,
                                    kRows<T> + rows - 1, kColumns + (columns - 1) * step, tile);
        for (int i = static_cast<int>(threadIdx.x); i < rows * columns; i += kThreads) {
          start_copy(&patch_weights[i % columns * patch.padded_rows + i / columns],
                     &weights[(p * s.rows + top + i / columns) * s.columns + left + i % columns]);
        }
        finish_copies();
        for (int r = 0; r < rows; r += kChunk)
          accumulate<kChunk>(rows - r, columns, &tile[(y + r) * kPitch + early + x], step, &patch_weights[r],
                             patch.padded_rows, sums);
      }
    }
  }

  const BlockTile corner = grid.tile(blockIdx.x);
  const Index pitch = s.out_pitch();
  if (corner.column + x >= pitch) return;
  const int count = static_cast<int>(smaller<Index>(kStrip<T>, s.out_height - corner.row - y));
  const Index first = (corner.layer * s.out_height + corner.row + y) * pitch + corner.column + x;
  T total = 0;
#pragma unroll
  for (const T sum : sums) total += sum;
  if (count == kStrip<T> && !target.rounds() && !std::isnan(total)) {
    T* out = static_cast<T*>(target.data) + first;
#pragma unroll
    for (int i = 0; i < kStrip<T>; ++i, out += pitch) *out = sums[i];
    return;
  }
  unsigned spoiled = 0;
  unsigned clipped = 0;
#pragma unroll
  for (int i = 0; i < kStrip<T>; ++i) {
    spoiled |= i < count && std::isnan(sums[i]) ? 1U << i : 0;
    if (i < count && !std::isnan(sums[i])) target.store(first + i * pitch, sums[i], clipped);
  }
  for (; spoiled != 0; spoiled &= spoiled - 1) {
    const int i = __ffs(static_cast<int>(spoiled)) - 1;
    target.store(first + i * pitch, repaired_sum(s, in, weights, corner.layer, corner.row + y + i, corner.column + x),
                 clipped);
  }
  target.add_clipped(clipped);
}

}  // namespace

void launch_tiled_convolution(const Stencil& s, const void* weights, const void* in, const Target& target,
                              StreamHandle stream) {
  visit_sample(s.sample, [&]<class Sample>(Sample) {
    using T = Filtered<Sample>;
    constexpr Index kMostRows = sizeof(T) == 4 ? 33 : 16;  // what fits 48 KiB
    const Index rows = smaller(s.rows, kMostRows);
    const Patch patch{static_cast<int>(rows), static_cast<int>(smaller(s.columns, kHalo / s.channels + 1)),
                      static_cast<int>(divide_up(rows, kChunk) * kChunk)};
    const TileGrid grid(s.out_height, s.out_pitch(), kRows<T>, kColumns, s.out_depth);
    tiled_kernel<Sample><<<grid.blocks(), kThreads, patch.shared_bytes<T>(), stream>>>(
        s, grid, patch, static_cast<const T*>(weights), static_cast<const Sample*>(in), target);
  });
}

}  // namespace gpukit
