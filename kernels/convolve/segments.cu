// A block takes one pair of segments of one channel. Bound by shared memory and instructions.
#include "kernels/common/atomics.hpp"
#include "kernels/common/warp.cuh"
#include "kernels/convolve/loudness.hpp"
#include "kernels/convolve/segments.hpp"
#include "kernels/fft/passes.cuh"

namespace gpukit {
namespace {

constexpr int kThreads = kSegment / kRadix;

// Where a block's pair lies.
struct PairPlace {
  Index line;
  Index channel;
  Index first;  // output

  template <class Sample>
  __device__ explicit PairPlace(const SegmentPairs<Sample>& job) {
    const auto channels = static_cast<unsigned>(job.stencil.channels);
    const auto pairs = static_cast<unsigned>(job.pairs_a_line());
    channel = blockIdx.x % channels;
    first = blockIdx.x / channels % pairs * 2 * job.outputs();
    line = blockIdx.x / channels / pairs;
  }
};

// The top 32 bits of a magnitude. They are ordered as the magnitudes are, with NaN above all.
__device__ __forceinline__ unsigned top_bits(float value) { return same_bits<unsigned>(value) & 0x7fffffffU; }
__device__ __forceinline__ unsigned top_bits(double value) { return __double2hiint(value) & 0x7fffffff; }

// A sample by the border's rule, and zero past the last one that any output reads. Few blocks need it.
template <class Sample>
__device__ __noinline__ Sample bordered(const Stencil& s, const Sample* channel, Index position) {
  if (position >= s.out_width + s.columns - 1) return 0;
  const Index source = border_index(position + s.left, s.width, s.border);
  return source == kOutside ? static_cast<Sample>(s.fill) : channel[source * s.channels];
}

template <class Sample, class T>
__global__ void __launch_bounds__(kThreads, sizeof(T) == 4 ? 3 : 2)
    segments_kernel(const __grid_constant__ SegmentPairs<Sample> job, const SegmentPrecision<T> precision) {
  using R = Row<T, kSegment>;
  extern __shared__ uint4 memory[];
  __shared__ unsigned extremes[2][kThreads / kWarpLanes];
  if (precision.only_pending && job.pending[blockIdx.x] == 0) return;
  const Stencil& s = job.stencil;
  const PairPlace place(job);
  const int thread = static_cast<int>(threadIdx.x);
  const int outputs = static_cast<int>(job.outputs());
  const int channels = static_cast<int>(s.channels);

  // Phase 1: read both segments.
  const Sample* const channel = job.in + place.line * s.pitch() + place.channel;
  Sample samples[2 * kRadix];
  const auto position = [&](int i) { return i % 2 * outputs + i / 2 * kThreads + thread; };
  if (const Index start = place.first + s.left; start >= 0 && start + outputs + kSegment <= s.width) {
#pragma unroll
    for (int i = 0; i < 2 * kRadix; ++i) samples[i] = __ldg(channel + start * channels + position(i) * channels);
  } else {
#pragma unroll
    for (int i = 0; i < 2 * kRadix; ++i) samples[i] = bordered(s, channel, place.first + position(i));
  }

  // Phase 2: measure the range. Each read of a warp is one stretch of 32 samples.
  unsigned loudest = 0;
  unsigned quietest = UINT32_MAX;  // less 1, so that silence wraps round to the top
#pragma unroll
  for (const Sample sample : samples) {
    const unsigned stretch = greatest_across_warp(top_bits(sample));
    loudest = larger(loudest, stretch);
    quietest = smaller(quietest, stretch - 1);
  }
  if (thread % kWarpLanes == 0) {
    extremes[0][thread / kWarpLanes] = loudest;
    extremes[1][thread / kWarpLanes] = quietest;
  }
  __syncthreads();
#pragma unroll
  for (int warp = 0; warp < kThreads / kWarpLanes; ++warp) {
    loudest = larger(loudest, extremes[0][warp]);
    quietest = smaller(quietest, extremes[1][warp]);
  }
  constexpr int kFractionBits = sizeof(Sample) == 4 ? 23 : 20;
  const int bits = static_cast<int>((loudest >> kFractionBits) - ((quietest + 1) >> kFractionBits)) + 1;
  constexpr auto kLargest = static_cast<Sample>(sizeof(T) > sizeof(Sample) ? 0x1.fp127 : kLargestTransformed<Sample>);
  const bool unfit = bits > precision.most_bits || loudest > top_bits(kLargest);
  if (thread == 0) job.pending[blockIdx.x] = unfit ? 1 : 0;
  if (unfit) return;

  // Phase 3: correlate. The inverse transform is the forward one between two conjugations.
  Complex<T> values[kRadix];
#pragma unroll
  for (int i = 0; i < kRadix; ++i) values[i] = {samples[2 * i], samples[2 * i + 1]};
  R::transform(values, thread, precision.twiddles, reinterpret_cast<Complex<T>*>(memory));
#pragma unroll
  for (int i = 0; i < kRadix; ++i) values[i] = conjugate(values[i] * precision.spectrum[thread + i * kThreads]);
  R::meet();  // other threads may still be reading the first transform's values
  R::transform(values, thread, precision.twiddles, reinterpret_cast<Complex<T>*>(memory));

  // Phase 4: write the sums that did not wrap round.
  const int count = static_cast<int>(smaller<Index>(2 * outputs, s.out_width - place.first));
  Sample* const out = job.out + (place.line * s.out_width + place.first) * channels;
#pragma unroll
  for (int i = 0; i < 2 * kRadix; ++i) {
    if (i / 2 * kThreads + thread < outputs && position(i) < count)
      out[position(i) * channels + place.channel] =
          static_cast<Sample>(i % 2 == 0 ? values[i / 2].re : -values[i / 2].im);
  }
}

template <class Sample>
__global__ void __launch_bounds__(kThreads)
    pending_sums_kernel(const __grid_constant__ SegmentPairs<Sample> job, const Sample* __restrict__ weights) {
  if (job.pending[blockIdx.x] == 0) return;
  const Stencil& s = job.stencil;
  const PairPlace place(job);
  for (Index x = place.first + threadIdx.x; x < smaller(place.first + 2 * job.outputs(), s.out_width); x += kThreads) {
    const Index sample = x * s.channels + place.channel;
    job.out[place.line * s.out_pitch() + sample] = careful_sum(s, job.in, weights, 0, place.line, sample);
  }
}

}  // namespace

template <class Sample, class T>
bool launch_segment_transforms(const SegmentPairs<Sample>& pairs, const SegmentPrecision<T>& precision,
                               StreamHandle stream) {
  constexpr int kShared = Row<T, kSegment>::kPadded * sizeof(Complex<T>);
  if (!allow_shared_memory(segments_kernel<Sample, T>, kShared)) return false;
  segments_kernel<Sample, T><<<static_cast<unsigned>(pairs.count()), kThreads, kShared, stream>>>(pairs, precision);
  return true;
}

template <class Sample>
void launch_pending_sums(const SegmentPairs<Sample>& pairs, const Sample* weights, StreamHandle stream) {
  pending_sums_kernel<<<static_cast<unsigned>(pairs.count()), kThreads, 0, stream>>>(pairs, weights);
}

template bool launch_segment_transforms(const SegmentPairs<float>&, const SegmentPrecision<float>&, StreamHandle);
template bool launch_segment_transforms(const SegmentPairs<float>&, const SegmentPrecision<double>&, StreamHandle);
template bool launch_segment_transforms(const SegmentPairs<double>&, const SegmentPrecision<double>&, StreamHandle);
template void launch_pending_sums(const SegmentPairs<float>&, const float*, StreamHandle);
template void launch_pending_sums(const SegmentPairs<double>&, const double*, StreamHandle);

}  // namespace gpukit
