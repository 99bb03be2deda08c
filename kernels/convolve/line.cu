// A kernel that lies along the rows: a signal's, or a separable filter's first pass. A block takes a stretch of one row
// through shared memory, and each thread sums 13 neighbouring outputs of one channel. With an odd count, the threads of
// a warp read different banks. Bound by memory up to some 50 weights.
#include "kernels/common/async_copy.cuh"
#include "kernels/common/grid.hpp"
#include "kernels/convolve/repair.cuh"

namespace gpukit {
namespace {

constexpr int kThreads = 128;
constexpr int kOutputs = 13;  // a thread
constexpr int kChunk = 8;     // weights that are applied at once
constexpr int kPatch = 128;   // weights in shared memory

// Samples of output in a block.
GPUKIT_PORTABLE constexpr int stretch(int channels) { return kThreads / channels * channels * kOutputs; }

// With one channel known in advance, every address in the sums is a constant offset.
template <class Sample, bool kOneChannel>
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
  const BlockTile corner = grid.tile(blockIdx.x);
  const int thread = static_cast<int>(threadIdx.x);
  const int channels = kOneChannel ? 1 : static_cast<int>(s.channels);
  const int length = stretch(channels);
  const int own = thread / channels * channels * kOutputs + thread % channels;
  const Index row = s.source_line(corner.layer + s.front, corner.row + s.top);

  const int count = static_cast<int>(smaller<Index>(length, s.out_pitch() - corner.column));

  T sums[kOutputs] = {};
  for (Index left = 0; left < s.columns; left += kPatch) {
    const int taps = static_cast<int>(smaller<Index>(kPatch, s.columns - left));
    const int span = length + (taps - 1) * channels;
    const Index start = corner.column + (s.left + left) * channels;
    // The part that lies inside the row, and the part that any output reaches.
    const int begin = row == kOutside ? 0 : static_cast<int>(smaller<Index>(larger<Index>(-start, 0), span));
    const int end =
        row == kOutside ? 0 : static_cast<int>(larger<Index>(smaller<Index>(s.pitch() - start, span), begin));
    const int needed = count + (taps - 1) * channels;
    const Sample* const source = in + row * s.pitch() + start;
#pragma unroll 7
    for (int i = begin + thread; i < end; i += kThreads) start_copy(&line[i], source + i);
#pragma unroll 1
    for (int k = thread; k < span - (end - begin); k += kThreads) {
      const int i = k < begin ? k : k + end - begin;
      const Index sample = row == kOutside || i >= needed ? kOutside : s.source_sample(start + i);
      line[i] = sample == kOutside ? static_cast<T>(s.fill) : in[row * s.pitch() + sample];
    }
    chunks[thread / kChunk].weights[thread % kChunk] = left + thread < s.columns ? weights[left + thread] : 0;
    finish_copies();
    for (int k = 0; k < taps / kChunk && own < count; ++k) {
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
#pragma unroll 1
    for (int k = taps / kChunk * kChunk; k < taps && own < count; ++k) {
      const T weight = chunks[k / kChunk].weights[k % kChunk];
#pragma unroll
      for (int i = 0; i < kOutputs; ++i) sums[i] += weight * line[own + (k + i) * channels];
    }
    __syncthreads();
  }

  // The sums go through shared memory once more, so that neighbouring threads write neighbouring samples.
  T total = 0;
#pragma unroll
  for (int i = 0; i < kOutputs && own < count; ++i) total += line[own + i * channels] = sums[i];
  const bool spoiled = __syncthreads_or(std::isnan(total)) != 0;
  const Index first = (corner.layer * s.out_height + corner.row) * s.out_pitch() + corner.column;
  if (!target.rounds() && !spoiled) {
    T* const out = static_cast<T*>(target.data) + first + thread;
#pragma unroll
    for (int i = 0; i < kOutputs * kThreads; i += kThreads) {
      if (thread + i < count) out[i] = line[thread + i];
    }
    return;
  }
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
    const auto kernel = channels == 1 ? line_kernel<Sample, true> : line_kernel<Sample, false>;
    kernel<<<grid.blocks(), kThreads, bytes, stream>>>(s, grid, static_cast<const T*>(weights),
                                                       static_cast<const Sample*>(in), target);
  });
}

}  // namespace gpukit
