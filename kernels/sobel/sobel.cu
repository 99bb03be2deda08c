// Each thread slides a 3 x 3 window down the picture, and works out luma, both derivatives, their magnitude and the
// threshold in one pass. This file has the arithmetic; window.cuh and wide_window.cuh move the windows. Bound by
// memory.
#include "kernels/common/wide_window.cuh"
#include "kernels/common/window.cuh"
#include "kernels/sobel/gradient.hpp"

namespace gpukit {
namespace {

// The wanted part of the gradient at a window's middle. `side` and `middle` are the smoothing weights.
template <class T, GradientPart kPart>
struct Derivative {
  T side;
  T middle;

  __device__ __forceinline__ T operator()(const T (*window)[3]) const {
    return gradient_part<kPart>(window, side, middle);
  }
};

// The same or, with `mask`, 1 where it exceeds the threshold and 0 elsewhere.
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
    // The wide window loads 16 bytes at once. It takes one channel of floats in aligned rows, and declines the rest.
    if constexpr (std::is_same_v<Load, LoadSample<float>> && Part::value != GradientPart::kDirection) {
      if (launch_wide_window<float, 1, 3>(gradient.stencil, in, derivative, target, stream)) return;
    }
    const PerhapsMasked<T, Part::value> combine{derivative, static_cast<T>(gradient.threshold), gradient.mask};
    launch_window<T, 3>(gradient.stencil, load, combine, target, stream);
  });
}

}  // namespace gpukit
