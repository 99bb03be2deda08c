// A kernel that lies along the rows: a signal's, or a separable filter's first pass. A block takes a stretch of one row
// through shared memory, and each thread sums 9 neighbouring outputs of one channel. With an odd count, the threads of
// a warp read different banks. Bound by memory up to some 50 weights.
#include "kernels/common/async_copy.cuh"
#include "kernels/common/grid.hpp"
#include "kernels/convolve/repair.cuh"

namespace gpukit {
namespace {

constexpr int kThreads = 128;
constexpr int kOutputs = 9;  // a thread
constexpr int kChunk = 8;    // weights that are applied at once
constexpr int kPatch = 128;  // weights in shared memory

// Samples of output in a block.
GPUKIT_PORTABLE constexpr int stretch(int channels) { return kThreads / channels * channels * kOutputs; }

template <class Sample>
__global__ void __launch_bounds__(kThreads, 8)
    line_kernel(const __grid_constant__ Stencil s, const TileGrid grid, const Filtered<Sample>* __restrict__ weights,
                const Sample* __restrict__ in, const Target target) {
  using T = Filtered<Sample>;
  struct alignas(16) Chunk {
    T weights[kChunk];
  };
  extern __shared__ uint4 shared[];
  Chunk* const chunks = reinterpret_cast<Chunk*>(shared);
  T* const line = reinterpret_cast<T*>(chunks + kPatch / kChunk);
  const Tile corner = grid.tile(blockIdx.x);
  const int thread = static_cast<int>(threadIdx.x);
  const int channels = static_cast<int>(s.channels);
  const int length = stretch(channels);
  const int own = thread / channels * channels * kOutputs + thread % channels;
  const Index row = s.source_line(corner.layer + s.front, corner.row + s.top);

  T sums[kOutputs] = {};
  for (Index left = 0; left < s.columns; left += kPatch) {
    const int used = static_cast<int>(divide_up(smaller<Index>(kPatch, s.columns - left), kChunk));
    const int span = length + (used * kChunk - 1) * channels;
    const Index start = corner.column + (s.left + left) * channels;
    if (row != kOutside && start >= 0 && start + span <= s.pitch()) {
      const Sample* const source = in + row * s.pitch() + start;
#pragma unroll 5
      for (int i = thread; i < span; i += kThreads) start_copy(&line[i], source + i);
    } else {
      // Past the last output's reach, nothing needs the border rule.
      const Index end = s.out_pitch() + (s.left + s.columns - 1) * channels;
      for (int i = thread; i < span; i += kThreads) {
        const Index sample = row == kOutside || start + i >= end ? kOutside : s.source_sample(start + i);
        if (sample == kOutside) {
          line[i] = static_cast<T>(s.fill);
        } else {
          start_copy(&line[i], in + row * s.pitch() + sample);
        }
      }
    }
    chunks[thread / kChunk].weights[thread % kChunk] = left + thread < s.columns ? weights[left + thread] : 0;
    finish_copies();
    for (int k = 0; k < used && own < length; ++k) {
      const Chunk chunk = chunks[k];
#pragma unroll
      for (int x = 0; x < kOutputs + kChunk - 1; ++x) {
        const T value = line[own + (k * kChunk + x) * channels];
#pragma unroll
        for (int i = 0; i < kOutputs; ++i) {
          if (x - i >= 0 && x - i < kChunk) sums[i] += chunk.weights[x - i] * value;
        }
      }
    }
    __syncthreads();
  }

  // The sums go through shared memory once more, so that neighbouring threads write neighbouring samples.
#pragma unroll
  for (int i = 0; i < kOutputs && own < length; ++i) line[own + i * channels] = sums[i];
  __syncthreads();
  const Index first = (corner.layer * s.out_height + corner.row) * s.out_pitch() + corner.column;
  const int count = static_cast<int>(smaller<Index>(length, s.out_pitch() - corner.column));
  unsigned clipped = 0;
  for (int i = thread; i < count; i += kThreads) {
    const T sum =
        std::isnan(line[i]) ? repaired_sum(s, in, weights, corner.layer, corner.row, corner.column + i) : line[i];
    target.store(first + i, sum, clipped);
  }
  target.add_clipped(clipped);
}

}  // namespace

void launch_line_convolution(const Stencil& s, const void* weights, const void* in, const Target& target,
                             StreamHandle stream) {
  static_assert(kPatch == kThreads, "each thread fetches one weight");
  const int channels = static_cast<int>(s.channels);
  const TileGrid grid(s.out_height, s.out_pitch(), 1, stretch(channels), s.out_depth);
  visit_sample(s.sample, [&]<class Sample>(Sample) {
    using T = Filtered<Sample>;
    const size_t bytes = (kPatch + stretch(channels) + kPatch * channels) * sizeof(T);
    line_kernel<Sample><<<grid.blocks(), kThreads, bytes, stream>>>(s, grid, static_cast<const T*>(weights),
                                                                    static_cast<const Sample*>(in), target);
  });
}

}  // namespace gpukit
