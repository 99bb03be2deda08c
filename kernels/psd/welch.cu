// Mean, window, transform and sum in one pass. The threads of a row take one frame after another, and keep the sums of
// their 16 frequencies in registers, so no spectrum is ever written. Bound by shared memory and instructions.
#include "kernels/common/for_each.cuh"
#include "kernels/common/warp.cuh"
#include "kernels/fft/passes.cuh"
#include "kernels/psd/welch.hpp"

namespace gpukit {
namespace {

template <int kLength>
constexpr int kThreads = larger(128, kLength / kRadix);

// The squares of float32 values past these would overflow or vanish. A block that finds such values starts again, with
// all of them scaled by kRescue or its inverse.
constexpr float kTooLoud = 0x1p40F;
constexpr float kTooQuiet = 0x1p-35F;
constexpr float kRescue = 0x1p80F;

// The sum over a row's threads. `partial` has a place for each warp of the block.
template <class R>
__device__ __forceinline__ Complex<float> sum_across_row(Complex<float> sum, Complex<float>* partial) {
#pragma unroll
  for (int distance = smaller(R::kThreads, kWarpLanes) / 2; distance > 0; distance /= 2)
    sum += {__shfl_xor_sync(kWholeWarp, sum.re, distance), __shfl_xor_sync(kWholeWarp, sum.im, distance)};
  if (R::kThreads > kWarpLanes && threadIdx.x % kWarpLanes == 0) partial[threadIdx.x / kWarpLanes] = sum;
  R::meet();  // this also keeps the next transform from overwriting values that the last one still reads
  if constexpr (R::kThreads > kWarpLanes) {
    sum = {};
#pragma unroll
    for (int warp = 0; warp < R::kThreads / kWarpLanes; ++warp)
      sum += partial[threadIdx.x / R::kThreads * (R::kThreads / kWarpLanes) + warp];
  }
  return sum;
}

template <int kLength>
__global__ void __launch_bounds__(kThreads<kLength>, 512 / kThreads<kLength>)
    welch_kernel(const __grid_constant__ WelchFrames<float> job, const Complex<float>* __restrict__ twiddles,
                 const Index rows_a_share, double* __restrict__ out) {
  using R = Row<float, kLength>;
  constexpr int kShares = kThreads<kLength> / R::kThreads;  // of a block
  __shared__ Complex<float> exchange[kShares * R::kPadded];
  __shared__ Complex<float> partial[kThreads<kLength> / kWarpLanes];
  const int thread = static_cast<int>(threadIdx.x % R::kThreads);
  const Index channel = blockIdx.x % job.channels;
  const Index share = blockIdx.x / job.channels * kShares + threadIdx.x / R::kThreads;
  const int step = static_cast<int>(job.step());

  float powers[kRadix];
  float gain = 1;
  for (bool again = true; again;) {
    float largest = 0;
#pragma unroll
    for (float& power : powers) power = 0;
    for (Index row = share * rows_a_share; row < (share + 1) * rows_a_share; ++row) {
      // Phase 1: read the two parts, less their first values. A part that is not there stays zero.
      Complex<float> values[kRadix] = {};
      const auto read = [&](int part, float Complex<float>::* member) {
        const float* const start = job.start(row, channel, part);
        if (start == nullptr) return;
        const float offset = __ldg(start) * gain;
#pragma unroll
        for (int i = 0; i < kRadix; ++i)
          values[i].*member = fmaf(__ldg(start + (thread + i * R::kThreads) * step), gain, -offset);
      };
      read(0, &Complex<float>::re);
      read(1, &Complex<float>::im);

      // Phase 2: take the mean off, and apply the window.
      Complex<float> sum{};
#pragma unroll
      for (const Complex<float> value : values) {
        sum += value;
        largest = fmaxf(largest, fmaxf(fabsf(value.re), fabsf(value.im)));
      }
      const Complex<float> mean = sum_across_row<R>(sum, partial) * (1.0F / kLength);
#pragma unroll
      for (int i = 0; i < kRadix; ++i) values[i] = (values[i] - mean) * __ldg(job.window + thread + i * R::kThreads);

      // Phase 3: transform, and add the powers.
      R::transform(values, thread, twiddles, exchange + threadIdx.x / R::kThreads * R::kPadded);
#pragma unroll
      for (int i = 0; i < kRadix; ++i)
        powers[i] = fmaf(values[i].re, values[i].re, fmaf(values[i].im, values[i].im, powers[i]));
    }
    const bool loud = __syncthreads_or(largest > kTooLoud) != 0;
    const bool quiet = __syncthreads_or(largest > kTooQuiet) == 0 && __syncthreads_or(largest > 0) != 0;
    again = gain == 1 && (loud || quiet);
    if (again) gain = loud ? 1 / kRescue : kRescue;
  }
  const double restore = 1 / (double{gain} * gain);
#pragma unroll
  for (int i = 0; i < kRadix; ++i)
    out[(share * job.channels + channel) * kLength + thread + i * R::kThreads] = powers[i] * restore;
}

template <int kLength = kLongestFusedFrame>
void launch_for_length(const WelchFrames<float>& frames, const Complex<float>* twiddles, Index shares,
                       Index rows_a_share, double* sums, StreamHandle stream) {
  if constexpr (kLength > kShortestFusedFrame) {
    if (frames.length < kLength)
      return launch_for_length<kLength / 2>(frames, twiddles, shares, rows_a_share, sums, stream);
  }
  constexpr int kShares = kThreads<kLength> * kRadix / kLength;
  static_assert(kFusedSharesTogether % kShares == 0);
  welch_kernel<kLength><<<static_cast<unsigned>(shares / kShares * frames.channels), kThreads<kLength>, 0, stream>>>(
      frames, twiddles, rows_a_share, sums);
}

}  // namespace

void launch_welch(const WelchFrames<float>& frames, const Complex<float>* twiddles, Index shares, Index rows_a_share,
                  double* sums, StreamHandle stream) {
  launch_for_length(frames, twiddles, shares, rows_a_share, sums, stream);
}

template void launch_for_each(Index, const SumFrameParts<float>&, StreamHandle);
template void launch_for_each(Index, const SumFrameParts<double>&, StreamHandle);
template void launch_for_each(Index, const CutCentredFrames<float>&, StreamHandle);
template void launch_for_each(Index, const CutCentredFrames<double>&, StreamHandle);
template void launch_for_each(Index, const AddPowers<float>&, StreamHandle);
template void launch_for_each(Index, const AddPowers<double>&, StreamHandle);
template void launch_for_each(Index, const AddRows&, StreamHandle);
template void launch_for_each(Index, const TabulatePowers&, StreamHandle);

}  // namespace gpukit
