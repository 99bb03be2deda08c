// Conversion of one element, the same on the CPU and the GPU: integers round to nearest and saturate.
#pragma once

#include <bit>
#include <limits>

#include "kernels/common/dtype.hpp"

namespace gpukit {

GPUKIT_PORTABLE float from_half(Half half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
#else
  return static_cast<float>(std::bit_cast<_Float16>(half));
#endif
}

GPUKIT_PORTABLE Half to_half(double value) {
#ifdef __CUDA_ARCH__
  Half half;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(half.bits) : "d"(value));
  return half;
#else
  return std::bit_cast<Half>(static_cast<_Float16>(value));
#endif
}

template <class T>
constexpr T kLowest = std::numeric_limits<T>::lowest();
template <class T>
constexpr T kHighest = std::numeric_limits<T>::max();

// NaN becomes 0. It and every saturated value add one to `clipped`.
template <class To, class From>
GPUKIT_PORTABLE To to_integer(From value, unsigned& clipped) {
  bool below = false;
  bool above = false;
  if constexpr (std::is_floating_point_v<From>) {
    value = std::rint(value);
    constexpr To kHalfRange = kHighest<To> / 2 + 1;
    constexpr From kFirstTooHigh = From{2} * static_cast<From>(kHalfRange);  // a power of two, so exact
    below = value < static_cast<From>(kLowest<To>);
    above = value >= kFirstTooHigh;
    const bool missing = std::isnan(value);
    clipped += missing;
    value = missing || below || above ? 0 : value;
  } else {
    if constexpr (std::is_signed_v<From>) below = std::int64_t{value} < static_cast<std::int64_t>(kLowest<To>);
    above = value > 0 && static_cast<std::uint64_t>(value) > static_cast<std::uint64_t>(kHighest<To>);
  }
  clipped += below || above;
  return below ? kLowest<To> : above ? kHighest<To> : static_cast<To>(value);
}

// A real `To` takes the real part of a complex value.
template <class To, class From>
GPUKIT_PORTABLE To convert(From value, unsigned& clipped) {
  if constexpr (std::is_same_v<To, From>) {
    return value;
  } else if constexpr (std::is_same_v<From, Bool>) {
    return convert<To>(static_cast<std::uint8_t>(value.byte != 0), clipped);
  } else if constexpr (std::is_same_v<From, Half>) {
    return convert<To>(from_half(value), clipped);
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<RealOf<To>>(real_part(value)), static_cast<RealOf<To>>(imaginary_part(value))};
  } else if constexpr (std::is_same_v<To, Bool>) {
    return {static_cast<std::uint8_t>(real_part(value) != 0 || imaginary_part(value) != 0)};
  } else if constexpr (std::is_same_v<To, Half>) {
    return to_half(static_cast<double>(real_part(value)));
  } else if constexpr (std::is_floating_point_v<To>) {
    return static_cast<To>(real_part(value));
  } else {
    return to_integer<To>(real_part(value), clipped);
  }
}

template <class To, class From>
GPUKIT_PORTABLE To convert(From value) {
  unsigned clipped = 0;
  return convert<To>(value, clipped);
}

struct Cast {
  const void* from;
  DType from_type;
  void* to;
  DType to_type;
  Index count;
};

// Adds the number of clipped values to *clipped, which is in device memory.
void launch_cast(const Cast& cast, unsigned long long* clipped, StreamHandle stream);

}  // namespace gpukit
