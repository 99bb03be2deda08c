// Complex numbers of any size, beside plain ones with the same functions.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

using Plain = Complex<double>;

// Below 2^-1022 it is -1023.
GPUKIT_PORTABLE int exponent_of(double value) {
  return (static_cast<int>(__builtin_bit_cast(std::uint64_t, value) >> 52) & 0x7ff) - 1023;
}
GPUKIT_PORTABLE int exponent_of(Plain z) { return larger(exponent_of(z.re), exponent_of(z.im)); }

// 0 below the range of doubles, and infinite above it.
GPUKIT_PORTABLE double power_of_two(int exponent) {
  return __builtin_bit_cast(double, static_cast<std::uint64_t>(smaller(larger(exponent + 1023, 0), 2047)) << 52);
}

template <class T>
GPUKIT_PORTABLE Complex<T> multiply_add(Complex<T> a, Complex<T> b, Complex<T> c) {
  return {std::fma(a.re, b.re, std::fma(-a.im, b.im, c.re)), std::fma(a.re, b.im, std::fma(a.im, b.re, c.im))};
}

template <class T>
GPUKIT_PORTABLE T norm_of(Complex<T> z) {
  return std::fma(z.re, z.re, z.im * z.im);
}

// digits * 2^exponent. A sum leaves the digits near 1; a product need not.
struct Wide {
  static constexpr int kZero = -(1 << 28);
  Plain digits{};
  int exponent = kZero;

  static GPUKIT_PORTABLE Wide of(Plain z, int exponent = 0) {
    const int own = exponent_of(z);
    if (own == -1023 || exponent < kZero) return {};
    return {z * power_of_two(-own), smaller(exponent + own, -kZero)};
  }

  friend GPUKIT_PORTABLE Wide operator*(Wide a, Wide b) {
    return {multiply_add(a.digits, b.digits, {}), a.exponent + b.exponent};
  }
  friend GPUKIT_PORTABLE Wide operator+(Wide a, Wide b) {
    const int top = larger(a.exponent, b.exponent);
    return of(a.digits * power_of_two(a.exponent - top) + b.digits * power_of_two(b.exponent - top), top);
  }
};

GPUKIT_PORTABLE Wide multiply_add(Wide a, Wide b, Wide c) { return a * b + c; }
GPUKIT_PORTABLE int exponent_of(Wide z) { return z.exponent; }
GPUKIT_PORTABLE Plain narrow(Plain z) { return z; }
GPUKIT_PORTABLE Plain narrow(Wide z) { return z.digits * power_of_two(smaller(z.exponent, 1020)); }

// z as digits and an exponent, without the work of making the digits near 1.
GPUKIT_PORTABLE Wide parts_of(Plain z) { return {z, 0}; }
GPUKIT_PORTABLE Wide parts_of(Wide z) { return z; }

}  // namespace gpukit
