// 3 x 3 and 5 x 5 kernels, on the windows of wide_window.cuh. Bound by memory.
#include "kernels/common/wide_window.cuh"
#include "kernels/convolve/direct.hpp"

namespace gpukit {
namespace {

template <int kSide, bool kSkipZeros>
struct WeightedSum {
  float weights[kSide * kSide];

  explicit WeightedSum(const double* given) {
    for (int i = 0; i < kSide * kSide; ++i) weights[i] = static_cast<float>(given[i]);
  }

  __device__ __forceinline__ float operator()(const float (*window)[kSide]) const {
    float sum = 0;
#pragma unroll
    for (int i = 0; i < kSide * kSide; ++i) {
      if (!kSkipZeros || weights[i] != 0) sum += weights[i] * window[i / kSide][i % kSide];
    }
    return sum;
  }
};

template <int kSide>
bool launch_on_floats(const Stencil& s, const double* weights, const void* in, const Target& target,
                      StreamHandle stream) {
  bool zeros = false;
  for (int i = 0; i < kSide * kSide; ++i) zeros |= static_cast<float>(weights[i]) == 0;
  return zeros ? launch_wide_window<float, 1, kSide>(s, in, WeightedSum<kSide, true>(weights), target, stream)
               : launch_wide_window<float, 1, kSide>(s, in, WeightedSum<kSide, false>(weights), target, stream);
}

}  // namespace

bool launch_small_convolution(const Stencil& s, const double* weights, const void* in, const Target& target,
                              StreamHandle stream) {
  if (s.rows == 5 && s.columns == 5) return launch_on_floats<5>(s, weights, in, target, stream);
  if (s.rows != 3 || s.columns != 3) return false;
  const WeightedSum<3, false> sum(weights);
  return launch_on_floats<3>(s, weights, in, target, stream) ||
         launch_wide_window<std::uint8_t, 1, 3>(s, in, sum, target, stream) ||
         launch_wide_window<std::uint8_t, 3, 3>(s, in, sum, target, stream);
}

}  // namespace gpukit
