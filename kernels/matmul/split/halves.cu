// Two passes over each operand: one finds every line's largest value, and one scales, splits and counts. Both take a
// tile through shared memory, so reads coalesce whichever way the lines run. Bound by memory: 12 bytes move for each
// value.
#include <cuda_fp16.h>

#include "kernels/common/for_each.cuh"
#include "kernels/matmul/split/split.hpp"

namespace gpukit {
namespace {

constexpr int kLines = 64;
constexpr int kDepth = 64;
constexpr int kRun = 8;  // values that a thread takes from a block: 16 bytes of halves
constexpr int kSharers = Halves::kBlock / kRun;
static_assert(kLines * kSharers == kBlockThreads);

using Buffer = float[kLines][kDepth + 1];

struct Source {
  const float* data;
  Index lines;
  Index depth;
  int across;  // 0 if each line is contiguous; otherwise the reals that it has side by side, 1 or 2
};

template <int kAcross>
__device__ void load_tile(const Source& s, const BlockTile& tile, Buffer& buffer) {
  constexpr int kParts = larger(kAcross, 1);
  constexpr int kWidth = kAcross == 0 ? kDepth : kLines * kParts;  // of the tile as it lies in memory
  constexpr int kRowsAtOnce = kBlockThreads / kWidth;
  constexpr int kLoads = kLines * kDepth / kBlockThreads;
  const int x = static_cast<int>(threadIdx.x % kWidth);
  const int y = static_cast<int>(threadIdx.x / kWidth);
  const Index pitch = kAcross == 0 ? s.depth : s.lines * kParts;
  const Index top = kAcross == 0 ? tile.row : tile.column / kParts;
  const Index left = kAcross == 0 ? tile.column : tile.row * kParts;
  const auto rows = static_cast<int>(smaller<Index>((kAcross == 0 ? s.lines : s.depth / kParts) - top, kLines));
  const float* const first = s.data + tile.layer * s.lines * s.depth + (top + y) * pitch + left + x;
  float values[kLoads];
#pragma unroll
  for (int i = 0; i < kLoads; ++i)
    values[i] = y + i * kRowsAtOnce < rows && left + x < pitch ? __ldg(first + i * kRowsAtOnce * pitch) : 0;
#pragma unroll
  for (int i = 0; i < kLoads; ++i) {
    const int row = y + i * kRowsAtOnce;
    (kAcross == 0 ? buffer[row][x] : buffer[x / kParts][row * kParts + x % kParts]) = values[i];
  }
  __syncthreads();
}

__device__ void load_tile(const Source& s, const BlockTile& tile, Buffer& buffer) {
  if (s.across == 0) return load_tile<0>(s, tile, buffer);
  return s.across == 1 ? load_tile<1>(s, tile, buffer) : load_tile<2>(s, tile, buffer);
}

// Magnitudes compare as their bits do, and infinity and NaN come last.
__global__ void __launch_bounds__(kBlockThreads) scan_kernel(const Source source, const TileGrid grid, Line* scanned) {
  __shared__ Buffer buffer;
  const BlockTile tile = grid.tile(blockIdx.x);
  load_tile(source, tile, buffer);
  const unsigned line = threadIdx.x / kSharers;
  unsigned largest = 0;
#pragma unroll
  for (int i = 0; i < kDepth / kSharers; ++i) {
    const float value = buffer[line][i / kRun * Halves::kBlock + threadIdx.x % kSharers * kRun + i % kRun];
    largest = max(largest, __float_as_uint(value) & 0x7fffffff);
  }
  for (int step = 1; step < kSharers; step *= 2) largest = max(largest, __shfl_xor_sync(~0U, largest, step));
  if (threadIdx.x % kSharers == 0 && largest > 0)
    atomicMax(&scanned[tile.layer * source.lines + tile.row + line].largest, largest);
}

__device__ void store_halves(const float (&values)[kRun], std::byte* place) {
  alignas(16) __half2 high[kRun / 2];
  alignas(16) __half2 low[kRun / 2];
#pragma unroll
  for (int i = 0; i < kRun / 2; ++i) {
    high[i] = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
    low[i] = __floats2half2_rn(values[2 * i] - __low2float(high[i]), values[2 * i + 1] - __high2float(high[i]));
  }
  *reinterpret_cast<uint4*>(place) = *reinterpret_cast<const uint4*>(high);
  *reinterpret_cast<uint4*>(place + Halves::kRowBytes / 2) = *reinterpret_cast<const uint4*>(low);
}

__global__ void __launch_bounds__(kBlockThreads)
    split_kernel(const Source source, const TileGrid grid, const Halves out) {
  __shared__ Buffer buffer;
  // Backwards, to begin with what the scan has left in the cache.
  const BlockTile tile = grid.tile(gridDim.x - 1 - blockIdx.x);
  const unsigned own = threadIdx.x / kSharers;
  const Index line = tile.row + own;
  const bool inside = line < source.lines;
  Line& scanned = out.scanned[tile.layer * source.lines + (inside ? line : 0)];
  const float scale = __int_as_float((Line{scanned.largest}.shift() + 127) << 23);
  load_tile(source, tile, buffer);

  unsigned counts = 0;  // a byte each for zeros, minor and faint values
#pragma unroll
  for (int block = 0; block < kDepth / Halves::kBlock; ++block) {
    const int first = block * Halves::kBlock + static_cast<int>(threadIdx.x % kSharers * kRun);
    const auto present = static_cast<int>(smaller<Index>(source.depth - tile.column - first, kRun));
    float values[kRun];
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      const float value = buffer[own][first + i];
      values[i] = value * scale;
      if (i < present && fabsf(values[i]) < Line::kMinor)
        counts += value == 0 ? 0x101 : fabsf(values[i]) < Line::kFaint ? 0x10100 : 0x100;
    }
    if (!inside) continue;
    const Index row = (tile.layer * out.blocks + tile.column / Halves::kBlock + block) * out.lines + line * out.copies;
    std::byte* const place = out.data + row * Halves::kRowBytes + threadIdx.x % kSharers * sizeof(uint4);
    if (out.copies == 2) {
      float swapped[kRun];
#pragma unroll
      for (int i = 0; i < kRun; ++i) swapped[i] = values[i ^ 1];
#pragma unroll
      for (int i = 1; i < kRun; i += 2) values[i] = -values[i];
      store_halves(swapped, place + Halves::kRowBytes);
    }
    store_halves(values, place);
  }
  for (int step = 1; step < kSharers; step *= 2) counts += __shfl_xor_sync(~0U, counts, step);
  const unsigned field = threadIdx.x % kSharers;
  if (const unsigned count = counts >> 8 * field & 0xff; inside && count > 0)
    atomicAdd(field == 0 ? &scanned.zeros : field == 1 ? &scanned.minor : &scanned.faint, count);
}

struct Summarise {
  const Line* a;
  const Line* b;
  Index in_a;
  Line* worst;

  __device__ void operator()(Index i) const {
    const Line line = i < in_a ? a[i] : b[i - in_a];
    if (line.largest == 0) return;
    const auto raise = [](unsigned& most, unsigned value) {
      if (value > __ldcg(&most)) atomicMax(&most, value);
    };
    Line& most = worst[i < in_a ? 0 : 1];
    if (!line.finite()) raise(most.largest, line.largest);
    raise(most.zeros, line.zeros);
    raise(most.minor, line.minor);
    raise(most.faint, line.faint);
  }
};

void split_operand(const Source& source, const Halves& out, StreamHandle stream) {
  const TileGrid grid(source.lines, source.depth, kLines, kDepth, out.matrices);
  scan_kernel<<<grid.blocks(), kBlockThreads, 0, stream>>>(source, grid, out.scanned);
  split_kernel<<<grid.blocks(), kBlockThreads, 0, stream>>>(source, grid, out);
}

}  // namespace

void launch_split(const Product& p, const SplitProduct& split, Line* worst, StreamHandle stream) {
  const int parts = split.b.copies;
  split_operand({static_cast<const float*>(p.a.data), p.m, split.depth, p.a.transposed ? parts : 0}, split.a, stream);
  split_operand({static_cast<const float*>(p.b.data), p.n, split.depth, p.b.transposed ? 0 : parts}, split.b, stream);
  const Index in_a = split.a.scanned_count();
  launch_for_each(in_a + split.b.scanned_count(), Summarise{split.a.scanned, split.b.scanned, in_a, worst}, stream);
}

}  // namespace gpukit
