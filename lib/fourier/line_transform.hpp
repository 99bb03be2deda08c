// Transforms of lines that fit the cache, of any length, complex or real. Each lane of a vector holds another line, and
// no line's values touch another's, so a NaN or a loud line does not reach its neighbours.
#pragma once

#include <algorithm>

#include "lib/fourier/smooth_length.hpp"
#include "lib/fourier/stockham.hpp"

namespace gpukit {

// Bluestein's method: since 2jk = j^2 + k^2 - (k - j)^2, a transform of any length is a convolution with this chirp.
inline Complex<double> chirp_at(Index j, Index length) {
  return unit_root(static_cast<Index>(__int128{j} * j % (__int128{2} * length)), 2 * length);
}

// The length that Stockham works with: the given one, or room for Bluestein's convolution.
inline Index working_length(Index length) {
  return length > 1 && radices_of(length).empty() ? smooth_length(2 * length - 1) : length;
}

template <class T>
class LineTransform {
 public:
  using Lanes = typename Stockham<T>::Lanes;

  explicit LineTransform(Index length) : length_(length), stockham_(working_length(length)) {
    const Index padded = stockham_.length();
    if (padded == length) return;
    std::vector<typename Stockham<double>::Lanes> filter(static_cast<size_t>(2 * padded));
    for (Index j = 0; j < length; ++j) {
      const Complex<double> root = chirp_at(j, length);
      chirp_.push_back({static_cast<T>(root.re), static_cast<T>(root.im)});
      filter[j].re[0] = root.re / static_cast<double>(padded);
      filter[j].im[0] = -root.im / static_cast<double>(padded);
      filter[(padded - j) % padded] = filter[j];
    }
    const auto* const spectrum = Stockham<double>(padded).transform(filter.data(), filter.data() + padded);
    for (Index k = 0; k < padded; ++k)
      filter_.push_back({static_cast<T>(spectrum[k].re[0]), static_cast<T>(spectrum[k].im[0])});
  }

  [[nodiscard]] Index length() const { return length_; }

  // How many elements each of the two buffers must hold.
  [[nodiscard]] Index room() const { return stockham_.length(); }

  // The forward transform of `x`, using `y` too. Returns whichever of them holds it.
  Lanes* transform(Lanes* x, Lanes* y) const {
    if (chirp_.empty()) return stockham_.transform(x, y);
    vectorised([&] {
      for (Index j = 0; j < length_; ++j) x[j] = turned(x[j], chirp_[j]);
    });
    std::fill(x + length_, x + room(), Lanes{});
    Lanes* const spectrum = stockham_.transform(x, y);
    // Conjugating before and after a forward transform gives the inverse.
    vectorised([&] {
      for (Index k = 0; k < room(); ++k) spectrum[k] = conjugated(turned(spectrum[k], filter_[k]));
    });
    Lanes* const sums = stockham_.transform(spectrum, spectrum == x ? y : x);
    vectorised([&] {
      for (Index k = 0; k < length_; ++k) sums[k] = turned(conjugated(sums[k]), chirp_[k]);
    });
    return sums;
  }

 private:
  Index length_;
  Stockham<T> stockham_;
  std::vector<Complex<T>> chirp_;   // empty unless the length needs Bluestein's method
  std::vector<Complex<T>> filter_;  // the spectrum of the chirp's conjugate
};

// Between `length` real values and the length / 2 + 1 complex ones that say all about their spectrum. An even number of
// real values is read as half as many complex ones, whose spectrum holds those of the even and of the odd positions.
template <class T>
class RealLineTransform {
 public:
  using Vector = typename Stockham<T>::Vector;
  using Lanes = typename Stockham<T>::Lanes;

  explicit RealLineTransform(Index length) : length_(length), complex_(length % 2 == 0 ? length / 2 : length) {
    for (Index k = 0; is_even() && k <= length / 2; ++k) {
      const Complex<double> root = unit_root(k, length);
      roots_.push_back({static_cast<T>(root.re), static_cast<T>(root.im)});
    }
  }

  [[nodiscard]] Index room() const { return complex_.room() + 1; }

  // `x` holds the real values, a Vector each.
  Lanes* forward(Lanes* x, Lanes* y) const {
    if (!is_even()) {
      for (Index j = 0; j < length_; ++j) y[j] = {reinterpret_cast<const Vector*>(x)[j], Vector{}};
      Lanes* const spectrum = complex_.transform(y, x);
      spectrum[0].im = Vector{};
      return spectrum;
    }
    const Index half = length_ / 2;
    const Lanes* const packed = complex_.transform(x, y);
    Lanes* const spectrum = packed == x ? y : x;
    vectorised([&] {
      spectrum[0] = {packed[0].re + packed[0].im, Vector{}};
      spectrum[half] = {packed[0].re - packed[0].im, Vector{}};
      for (Index k = 1; k < half; ++k) {
        const Lanes own = scaled(packed[k], T{0.5});
        const Lanes mirrored = conjugated(scaled(packed[half - k], T{0.5}));
        spectrum[k] = own + mirrored + turned(times_minus_i(own - mirrored), roots_[k]);
      }
    });
    return spectrum;
  }

  // The inverse, unscaled. As in NumPy, imaginary parts that a real line's spectrum cannot have are ignored.
  Vector* backward(Lanes* x, Lanes* y) const {
    const Index half = length_ / 2;
    x[0].im = Vector{};
    if (is_even()) x[half].im = Vector{};
    // These are the conjugates of what is to be inverted, so a forward transform will do.
    vectorised([&] {
      for (Index k = 0; k < complex_.length(); ++k) {
        if (is_even()) {
          const Lanes own = conjugated(x[k]);
          y[k] = own + x[half - k] + turned(times_minus_i(own - x[half - k]), roots_[k]);
        } else {
          y[k] = k <= half ? conjugated(x[k]) : x[length_ - k];
        }
      }
    });
    Lanes* const result = complex_.transform(y, x);
    auto* const values = reinterpret_cast<Vector*>(result);
    vectorised([&] {
      for (Index j = 0; j < length_; ++j) values[j] = !is_even() ? values[2 * j] : j % 2 == 0 ? values[j] : -values[j];
    });
    return values;
  }

 private:
  [[nodiscard]] bool is_even() const { return length_ % 2 == 0; }

  Index length_;
  LineTransform<T> complex_;
  std::vector<Complex<T>> roots_;
};

}  // namespace gpukit
