// The element types that C++ lacks or that device code cannot take from the standard library.
#pragma once

#include <cmath>
#include <type_traits>

#include "kernels/common/portable.hpp"

namespace gpukit {

// NumPy's float16 and bool. They are stored and converted, never computed with.
struct Half {
  std::uint16_t bits;
};
struct Bool {
  std::uint8_t byte;
};

// Laid out as std::complex and cuComplex are.
template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re;
  T im;

  friend GPUKIT_PORTABLE Complex operator+(Complex a, Complex b) { return {a.re + b.re, a.im + b.im}; }
  friend GPUKIT_PORTABLE Complex operator-(Complex a, Complex b) { return {a.re - b.re, a.im - b.im}; }
  friend GPUKIT_PORTABLE Complex operator*(Complex a, T b) { return {a.re * b, a.im * b}; }
  friend GPUKIT_PORTABLE Complex operator*(Complex a, Complex b) {
    return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
  }
  // Scaled first, so that the squares of the divisor neither overflow nor vanish.
  friend GPUKIT_PORTABLE Complex operator/(Complex a, Complex b) {
    const T scale = 1 / larger(std::fabs(b.re), std::fabs(b.im));
    const Complex unit = b * scale;
    return a * Complex{unit.re, -unit.im} * (scale / (unit.re * unit.re + unit.im * unit.im));
  }
  GPUKIT_PORTABLE Complex& operator+=(Complex other) { return *this = *this + other; }
  GPUKIT_PORTABLE Complex& operator-=(Complex other) { return *this = *this - other; }
};

template <class T>
constexpr bool kIsComplex = false;
template <class T>
constexpr bool kIsComplex<Complex<T>> = true;

template <class T>
GPUKIT_PORTABLE auto real_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.re;
  } else {
    return value;
  }
}

template <class T>
using RealOf = decltype(real_part(T{}));

template <class T>
GPUKIT_PORTABLE RealOf<T> imaginary_part(T value) {
  if constexpr (kIsComplex<T>) {
    return value.im;
  } else {
    return 0;
  }
}

// A real T drops `im`.
template <class T>
GPUKIT_PORTABLE T make_number(RealOf<T> re, RealOf<T> im = 0) {
  if constexpr (kIsComplex<T>) {
    return {re, im};
  } else {
    return re;
  }
}

template <class T>
GPUKIT_PORTABLE T conjugate(T value) {
  return make_number<T>(real_part(value), -imaginary_part(value));
}

template <class T>
GPUKIT_PORTABLE RealOf<T> squared_magnitude(T value) {
  return real_part(value * conjugate(value));
}

template <class T>
GPUKIT_PORTABLE RealOf<T> magnitude(T value) {
  if constexpr (kIsComplex<T>) {
    return std::hypot(value.re, value.im);
  } else {
    return std::fabs(value);
  }
}

template <class T>
GPUKIT_PORTABLE bool is_finite(T value) {
  return std::isfinite(real_part(value)) && std::isfinite(imaginary_part(value));
}

}  // namespace gpukit
