// Between a picture's samples and the quantities that may be averaged: light that is linear, and weighted by opacity.
#pragma once

#include "kernels/common/target.hpp"

namespace gpukit {

struct Light {
  Index channels = 1;
  bool alpha = false;
  bool linear = false;
  bool comes_back = true;  // false for a result that is no picture of the same kind; alpha is then left behind
  double white = 1;
  double gain = 1;  // the sum of the filter's weights, which is not to scale alpha. If it is 0 the result is opaque.

  [[nodiscard]] GPUKIT_PORTABLE Index colours() const { return channels - (alpha ? 1 : 0); }
  [[nodiscard]] GPUKIT_PORTABLE Index kept_channels() const { return comes_back ? channels : colours(); }

  // sRGB's curve, which goes on past white and is mirrored below black.
  template <class T>
  [[nodiscard]] GPUKIT_PORTABLE T decode(T value) const {
    if (!linear) return value;
    const T size = std::fabs(value) / static_cast<T>(white);
    const T light = size <= T(0.04045) ? size / T(12.92) : std::pow((size + T(0.055)) / T(1.055), T(2.4));
    return std::copysign(light * static_cast<T>(white), value);
  }

  template <class T>
  [[nodiscard]] GPUKIT_PORTABLE T encode(T light) const {
    if (!linear) return light;
    const T size = std::fabs(light) / static_cast<T>(white);
    const T value = size <= T(0.0031308) ? size * T(12.92) : T(1.055) * std::pow(size, T(1 / 2.4)) - T(0.055);
    return std::copysign(value * static_cast<T>(white), light);
  }
};

// These two take a pixel at a time.
template <class Sample>
struct ToLight {
  using T = Filtered<Sample>;
  Light light;
  const Sample* in;
  T* out;

  GPUKIT_PORTABLE void operator()(Index pixel) const {
    const Sample* const from = in + pixel * light.channels;
    T* const to = out + pixel * light.kept_channels();
    const T opacity = light.alpha ? from[light.colours()] / static_cast<T>(light.white) : 1;
    for (Index c = 0; c < light.colours(); ++c) to[c] = light.decode<T>(from[c]) * opacity;
    if (light.alpha && light.comes_back) to[light.colours()] = from[light.colours()];
  }
};

template <class T>
struct FromLight {
  Light light;
  const T* in;
  Target target;

  GPUKIT_PORTABLE void operator()(Index pixel, unsigned& clipped) const {
    constexpr T kInvisible = T(2e-6);  // an opacity that rounding alone may have left, whose colour would be noise
    const Index first = pixel * light.channels;
    const auto white = static_cast<T>(light.white);
    const T alpha = light.alpha && light.gain != 0 ? in[first + light.colours()] / static_cast<T>(light.gain) : white;
    const T scale = std::fabs(alpha) < kInvisible * white ? 0 : white / alpha;
    for (Index c = 0; c < light.colours(); ++c) target.store(first + c, light.encode(in[first + c] * scale), clipped);
    if (light.alpha) target.store(first + light.colours(), alpha, clipped);
  }
};

}  // namespace gpukit
