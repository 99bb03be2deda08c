#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

constexpr std::uint8_t kPaethFilter = 4;

// What PNG's Paeth filter stores for a byte: its distance from whichever neighbour is closest to left + up - corner.
// T is any signed type of 16 bits or more.
template <class T>
GPUKIT_PORTABLE std::uint8_t paeth_residual(T value, T left, T up, T corner) {
  const auto size = [](T x) { return x < 0 ? static_cast<T>(-x) : x; };
  const T from_left = size(static_cast<T>(up - corner));
  const T from_up = size(static_cast<T>(left - corner));
  const T from_corner = size(static_cast<T>(left + up - 2 * corner));
  const T other = from_up <= from_corner ? up : corner;
  return static_cast<std::uint8_t>(value - (from_left <= smaller(from_up, from_corner) ? left : other));
}

}  // namespace gpukit
