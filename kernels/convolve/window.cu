// 3 x 3 and 5 x 5 kernels, on the sliding window of window.cuh. Bound by memory.
#include "kernels/common/window.cuh"
#include "kernels/convolve/direct.hpp"

namespace gpukit {
namespace {

template <class T, int kSide>
struct WeightedSum {
  T weights[kSide][kSide];
  T* out;

  __device__ __forceinline__ void operator()(Index index, const T (*window)[kSide]) const {
    T sum = 0;
#pragma unroll
    for (int r = 0; r < kSide; ++r) {
#pragma unroll
      for (int c = 0; c < kSide; ++c) {
        if (weights[r][c] != 0) sum += weights[r][c] * window[r][c];
      }
    }
    out[index] = sum;
  }
};

template <class Sample, int kSide>
void launch(const Stencil& stencil, const double* weights, const void* in, void* out, StreamHandle stream) {
  using T = Filtered<Sample>;
  WeightedSum<T, kSide> sum{{}, static_cast<T*>(out)};
  for (int i = 0; i < kSide * kSide; ++i) sum.weights[i / kSide][i % kSide] = static_cast<T>(weights[i]);
  launch_window<T, kSide>(stencil, LoadSample<Sample>{static_cast<const Sample*>(in)}, sum, stream);
}

}  // namespace

void launch_window_convolution(const Stencil& stencil, const double* weights, const void* in, void* out,
                               StreamHandle stream) {
  visit_sample(stencil.sample, [&]<class Sample>(Sample) {
    (stencil.rows == 3 ? launch<Sample, 3> : launch<Sample, 5>)(stencil, weights, in, out, stream);
  });
}

}  // namespace gpukit
