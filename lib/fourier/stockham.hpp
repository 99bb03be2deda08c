// Stockham's self-sorting FFT. Each lane of a vector holds another line, so every butterfly is vectorised in full and
// no shuffle is needed, whatever the length or the stride.
#pragma once

#include <numbers>
#include <vector>

#include "kernels/common/number.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {

// exp(-2 pi i numerator / denominator)
inline Complex<double> unit_root(Index numerator, Index denominator) {
  const Index reduced = 2 * numerator > denominator ? numerator - denominator : numerator;
  const double angle = -2 * std::numbers::pi * static_cast<double>(reduced) / static_cast<double>(denominator);
  return {std::cos(angle), std::sin(angle)};
}

// Past this prime factor, a butterfly's quadratic cost exceeds that of Bluestein's method.
constexpr int kLargestRadix = 61;

// The length's factors, fours first. Empty if it has a prime factor above kLargestRadix, or is 1.
inline std::vector<int> radices_of(Index length) {
  std::vector<int> radices;
  for (; length % 4 == 0; length /= 4) radices.push_back(4);
  for (int radix = 2; radix <= kLargestRadix; ++radix) {
    for (; length % radix == 0; length /= radix) radices.push_back(radix);
  }
  return length == 1 ? radices : std::vector<int>();
}

// Arithmetic on complex numbers whose parts are vectors.
template <class Vector>
Complex<Vector> times_minus_i(const Complex<Vector>& z) {
  return {z.im, -z.re};
}
template <class Vector>
Complex<Vector> conjugated(const Complex<Vector>& z) {
  return {z.re, -z.im};
}
template <class Vector, class T>
Complex<Vector> scaled(const Complex<Vector>& z, T factor) {
  return {z.re * factor, z.im * factor};
}
template <class Vector, class T>
Complex<Vector> turned(const Complex<Vector>& z, Complex<T> w) {
  return {z.re * w.re - z.im * w.im, z.re * w.im + z.im * w.re};
}

template <class T>
class Stockham {
 public:
  using Vector = typename Simd<T>::Vector;
  using Lanes = Complex<Vector>;

  explicit Stockham(Index length) : length_(length), radices_(radices_of(length)) {
    for (Index k = 0; k < length; ++k) {
      const Complex<double> root = unit_root(k, length);
      roots_.push_back({static_cast<T>(root.re), static_cast<T>(root.im)});
    }
  }

  [[nodiscard]] Index length() const { return length_; }

  // The forward transform of `x`, using `y` too. Returns whichever of them holds it.
  Lanes* transform(Lanes* x, Lanes* y) const {
    Index stride = 1;
    for (const int radix : radices_) {
      vectorised([&] {
        switch (radix) {
          case 2: return pass<2>(radix, stride, x, y);
          case 3: return pass<3>(radix, stride, x, y);
          case 4: return pass<4>(radix, stride, x, y);
          case 5: return pass<5>(radix, stride, x, y);
          default: return pass<0>(radix, stride, x, y);
        }
      });
      stride *= radix;
      std::swap(x, y);
    }
    return x;
  }

 private:
  // kFixed is the radix where it is known at compile time, and otherwise 0.
  template <int kFixed>
  void pass(int any_radix, Index stride, const Lanes* __restrict x, Lanes* __restrict y) const {
    constexpr int kRoom = kFixed > 0 ? kFixed : kLargestRadix;
    const int radix = kFixed > 0 ? kFixed : any_radix;
    const Index gap = length_ / radix;
    Complex<T> own_roots[kRoom];
    for (int k = 0; k < radix; ++k) own_roots[k] = roots_[k * gap];
    for (Index group = 0; group < gap; group += stride) {
      Complex<T> twiddles[kRoom];
      for (int k = 1; k < radix; ++k) twiddles[k] = roots_[group * k];
      for (Index t = 0; t < stride; ++t) {
        Lanes a[kRoom];
        Lanes b[kRoom];
        a[0] = x[group + t];
        for (int j = 1; j < radix; ++j) a[j] = x[group + t + j * gap];
        butterfly<kFixed>(radix, own_roots, a, b);
        y[group * radix + t] = b[0];
        for (int k = 1; k < radix; ++k) y[group * radix + t + k * stride] = turned(b[k], twiddles[k]);
      }
    }
  }

  template <int kFixed>
  static void butterfly(int radix, const Complex<T>* roots, const Lanes* a, Lanes* b) {
    if constexpr (kFixed == 2) {
      b[0] = a[0] + a[1];
      b[1] = a[0] - a[1];
    } else if constexpr (kFixed == 4) {
      b[0] = (a[0] + a[2]) + (a[1] + a[3]);
      b[1] = (a[0] - a[2]) + times_minus_i(a[1] - a[3]);
      b[2] = (a[0] + a[2]) - (a[1] + a[3]);
      b[3] = (a[0] - a[2]) - times_minus_i(a[1] - a[3]);
    } else {  // an odd prime: outputs k and radix - k share their cosine and their sine terms
      b[0] = a[0];
      for (int k = 1; 2 * k < radix; ++k) {
        b[0] += a[k] + a[radix - k];
        Lanes even = a[0];
        Lanes odd{};
        for (int j = 1, power = k; 2 * j < radix; ++j, power += power + k < radix ? k : k - radix) {
          even += scaled(a[j] + a[radix - j], roots[power].re);
          odd += scaled(a[j] - a[radix - j], roots[power].im);
        }
        b[k] = even - times_minus_i(odd);
        b[radix - k] = even + times_minus_i(odd);
      }
    }
  }

  Index length_;
  std::vector<int> radices_;
  std::vector<Complex<T>> roots_;
};

}  // namespace gpukit
