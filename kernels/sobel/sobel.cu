// Luma, both derivatives, their magnitude and the threshold in one pass, on either kind of sliding window.
// Bound by memory.
#include "kernels/common/wide_window.cuh"
#include "kernels/common/window.cuh"
#include "kernels/sobel/gradient.hpp"

namespace gpukit {
namespace {

template <class T, GradientPart kPart>
struct Derivative {
  T side;
  T middle;

  __device__ __forceinline__ T operator()(const T (*window)[3]) const {
    return gradient_part<kPart>(window, side, middle);
  }
};

template <class T, GradientPart kPart>
struct PerhapsMasked {
  Derivative<T, kPart> derivative;
  T threshold;
  bool mask;

  __device__ __forceinline__ T operator()(const T (*window)[3]) const {
    const T value = derivative(window);
    return mask ? (value > threshold ? 1 : 0) : value;
  }
};

}  // namespace

void launch_gradient(const Gradient& gradient, const void* in, const Target& target, StreamHandle stream) {
  visit_gradient(gradient, in, [&]<class Load, class Part>(Load load, Part) {
    using T = std::invoke_result_t<Load, Index>;
    const Derivative<T, Part::value> derivative{static_cast<T>(gradient.side), static_cast<T>(gradient.middle)};
    if constexpr (std::is_same_v<Load, LoadSample<float>> && Part::value != GradientPart::kDirection) {
      if (launch_wide_window<float, 1, 3>(gradient.stencil, in, derivative, target, stream)) return;
    }
    const PerhapsMasked<T, Part::value> combine{derivative, static_cast<T>(gradient.threshold), gradient.mask};
    launch_window<T, 3>(gradient.stencil, load, combine, target, stream);
  });
}

}  // namespace gpukit
