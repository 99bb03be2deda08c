// What the two forms of the tensor-core product share: the order of tiles, and the way results leave.
#pragma once

#include "kernels/common/grid.hpp"
#include "kernels/matmul/split/split.hpp"

namespace gpukit {

// Tiles are numbered down bands of a few rows. Those in work together then form a square, which shares most of its
// operands in the cache.
template <int kRows, int kColumns>
struct BandedTiles {
  static constexpr Index kBand = 16;
  Index down;
  Index across;
  Index count;

  GPUKIT_PORTABLE explicit BandedTiles(const SplitProduct& p)
      : down(divide_up(p.a.lines, kRows)), across(divide_up(p.b.lines, kColumns)), count(down * across * p.batches) {}

  [[nodiscard]] __device__ BlockTile tile(Index number) const {
    const Index within = number % (down * across);
    const Index top = within / (kBand * across) * kBand;
    const Index height = smaller(down - top, Index{kBand});
    const Index rest = within - top * across;
    return {number / (down * across), (top + rest % height) * kRows, rest / height * kColumns};
  }
};

// Through the read-only path, so that these loads need not wait for the stores between them.
__device__ __forceinline__ int shift_of(const Halves& halves, Index batch, Index line) {
  const Index index = ((halves.matrices > 1 ? batch * halves.lines : 0) + line) >> (halves.copies - 1);
  return Line{__ldg(&halves.scanned[index].largest)}.shift();
}

// In two steps, since the whole power of two may be out of a float's range.
__device__ __forceinline__ float scaled(float value, int exponent) {
  const int half = exponent >> 1;
  return value * __int_as_float((half + 127) << 23) * __int_as_float((exponent - half + 127) << 23);
}

// A warp's sums for kPieces pieces of 16 x 8 results side by side. In each, a thread holds two neighbours of one row,
// and the same of the row 8 below.
template <int kPieces>
__device__ __forceinline__ void store_sums(const SplitProduct& p, const BlockTile& corner,
                                           const float (&sums)[4 * kPieces]) {
  const Index m = p.a.lines;
  const Index n = p.b.lines;
  const Index top = corner.row + threadIdx.x % 32 / 4;
  const Index left = corner.column + threadIdx.x % 4 * 2;
  const int row_shifts[] = {shift_of(p.a, corner.layer, smaller(top, m - 1)),
                            shift_of(p.a, corner.layer, smaller(top + 8, m - 1))};
  float* const first = p.c + (corner.layer * m + top) * n + left;
#pragma unroll
  for (int piece = 0; piece < kPieces; ++piece) {
    const Index column = left + 8 * piece;
    const int shift = shift_of(p.b, corner.layer, smaller(column, n - 1));
    const int next_shift = shift_of(p.b, corner.layer, smaller(column + 1, n - 1));
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      if (top + 8 * half >= m || column >= n) continue;
      const float2 pair{scaled(sums[4 * piece + 2 * half], -row_shifts[half] - shift),
                        scaled(sums[4 * piece + 2 * half + 1], -row_shifts[half] - next_shift)};
      float* const place = first + 8 * half * n + 8 * piece;
      if (n % 2 == 0) {
        *reinterpret_cast<float2*>(place) = pair;
      } else {
        place[0] = pair.x;
        if (column + 1 < n) place[1] = pair.y;
      }
    }
  }
}

__device__ __forceinline__ unsigned shared_address(const void* pointer) {
  return static_cast<unsigned>(__cvta_generic_to_shared(pointer));
}

}  // namespace gpukit
