// Luma, both derivatives, their magnitude and the threshold in one pass, on the sliding window of window.cuh.
// Bound by memory.
#include "kernels/common/window.cuh"
#include "kernels/sobel/gradient.hpp"

namespace gpukit {
namespace {

template <class T, GradientPart kPart>
struct StoreGradient {
  T side;
  T middle;
  T threshold;
  bool mask;
  void* out;

  __device__ __forceinline__ void operator()(Index index, const T (*window)[3]) const {
    const T value = gradient_part<kPart>(window, side, middle);
    if (mask) {
      static_cast<std::uint8_t*>(out)[index] = value > threshold;
    } else {
      static_cast<T*>(out)[index] = value;
    }
  }
};

}  // namespace

void launch_gradient(const Gradient& gradient, const void* in, void* out, StreamHandle stream) {
  visit_gradient(gradient, in, [&]<class Load, class Part>(Load load, Part) {
    using T = std::invoke_result_t<Load, Index>;
    const StoreGradient<T, Part::value> store{static_cast<T>(gradient.side), static_cast<T>(gradient.middle),
                                              static_cast<T>(gradient.threshold), gradient.mask, out};
    launch_window<T, 3>(gradient.stencil, load, store, stream);
  });
}

}  // namespace gpukit
