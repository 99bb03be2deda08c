// One pixel's gradient from its 3 x 3 neighbourhood. The CPU and the GPU run the same functions.
#pragma once

#include "kernels/common/stencil.hpp"
#include "kernels/common/target.hpp"

namespace gpukit {

enum class GradientPart : std::uint8_t { kMagnitude, kX, kY, kDirection };

struct Gradient {
  Stencil stencil;          // over the grey picture, when colour is reduced to luma
  Index luma_channels = 0;  // the samples in a pixel that is so reduced; 0 if none is
  double side = 1;          // the smoothing weights are (side, middle, side)
  double middle = 2;
  GradientPart part = GradientPart::kMagnitude;
  bool mask = false;  // the output is the byte 1 or 0: whether the part exceeds `threshold`
  double threshold = 0;
};

// Alpha is left out, so grey with alpha gives its grey.
template <class Sample>
struct LoadLuma {
  const Sample* samples;
  Index channels;

  GPUKIT_PORTABLE Filtered<Sample> operator()(Index i) const {
    using T = Filtered<Sample>;
    const Sample* const pixel = samples + i * channels;
    if (channels < 3) return pixel[0];
    return static_cast<T>(0.299) * pixel[0] + static_cast<T>(0.587) * pixel[1] + static_cast<T>(0.114) * pixel[2];
  }
};

// hypot() without its cost: a power of two keeps the squares in range.
template <class T>
GPUKIT_PORTABLE T scaled_norm(T x, T y) {
  constexpr T kLarge = static_cast<T>(sizeof(T) == 4 ? 0x1p50 : 0x1p500);
  constexpr T kFactor = static_cast<T>(sizeof(T) == 4 ? 0x1p90 : 0x1p600);
  const T size = std::fabs(x) + std::fabs(y);
  const T scale = size > kLarge ? 1 / kFactor : size < 1 / kLarge ? kFactor : 1;
  const T unscale = size > kLarge ? kFactor : size < 1 / kLarge ? 1 / kFactor : 1;
  return std::sqrt(x * scale * (x * scale) + y * scale * (y * scale)) * unscale;
}

#ifdef __CUDACC__
inline __device__ __noinline__ float rare_norm(float x, float y) { return scaled_norm(x, y); }
#endif

template <class T>
GPUKIT_PORTABLE T vector_norm(T x, T y) {
#ifdef __CUDA_ARCH__
  // A GPU's threads can branch past the scaling, which the CPU's vector lanes cannot. In that range, one step of
  // Newton's method on the hardware's reciprocal root is all that sqrt() would do.
  if constexpr (sizeof(T) == 4) {
    constexpr unsigned kLeast = (127 - 100) << 23;  // the bits of 2^-100, and how far they are from those of 2^100
    constexpr unsigned kSpan = 200 << 23;
    const float squares = x * x + y * y;
    if (__float_as_uint(squares) - kLeast >= kSpan) return x == 0 && y == 0 ? 0 : rare_norm(x, y);
    float reciprocal;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(reciprocal) : "f"(squares));
    const float root = __fmul_rn(squares, reciprocal);
    return fmaf(fmaf(-root, root, squares), 0.5F * reciprocal, root);
  }
#endif
  return scaled_norm(x, y);
}

template <GradientPart kPart, class T>
GPUKIT_PORTABLE T gradient_part(const T (*w)[3], T side, T middle) {
  const T x = side * ((w[0][2] - w[0][0]) + (w[2][2] - w[2][0])) + middle * (w[1][2] - w[1][0]);
  const T y = side * ((w[2][0] - w[0][0]) + (w[2][2] - w[0][2])) + middle * (w[2][1] - w[0][1]);
  // As in SciPy, a NaN under a zero weight reaches the result too.
  if constexpr (kPart == GradientPart::kX) return x + 0 * w[0][1] + 0 * w[1][1] + 0 * w[2][1];
  if constexpr (kPart == GradientPart::kY) return y + 0 * w[1][0] + 0 * w[1][1] + 0 * w[1][2];
  if constexpr (kPart == GradientPart::kMagnitude) return vector_norm(x, y) + 0 * w[1][1];
  if constexpr (kPart == GradientPart::kDirection) return std::atan2(y, x) + 0 * w[1][1];
}

// Calls function(load, part), with the loader for this input and the part as a compile-time constant.
template <class Function>
void visit_gradient(const Gradient& gradient, const void* in, const Function& function) {
  const auto with_part = [&](auto load) {
    switch (gradient.part) {
      case GradientPart::kX: return function(load, std::integral_constant<GradientPart, GradientPart::kX>());
      case GradientPart::kY: return function(load, std::integral_constant<GradientPart, GradientPart::kY>());
      case GradientPart::kDirection:
        return function(load, std::integral_constant<GradientPart, GradientPart::kDirection>());
      default: return function(load, std::integral_constant<GradientPart, GradientPart::kMagnitude>());
    }
  };
  visit_sample(gradient.stencil.sample, [&]<class Sample>(Sample) {
    if (gradient.luma_channels > 0) {
      with_part(LoadLuma<Sample>{static_cast<const Sample*>(in), gradient.luma_channels});
    } else {
      with_part(LoadSample<Sample>{static_cast<const Sample*>(in)});
    }
  });
}

void launch_gradient(const Gradient& gradient, const void* in, const Target& target, StreamHandle stream);

}  // namespace gpukit
