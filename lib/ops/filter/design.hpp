// A recursive filter's sections, and how its state fades.
#pragma once

#include <vector>

#include "kernels/filter/sections.hpp"
#include "lib/core/array.hpp"

namespace gpukit {

enum class PassBand : std::uint8_t { kLow, kHigh, kBetween, kOutside };

// As scipy.signal.butter. The one or two cut-offs are shares of the sample rate.
Cascade butterworth(PassBand band, int order, const std::vector<double>& cut_offs);

// From rows of b0, b1, b2, a0, a1, a2. Refuses a filter that is not stable.
Cascade read_sections(const Array& rows);

// How many samples sosfiltfilt adds at either end.
int extension_of(const Cascade& cascade);

// What becomes of a stored state while the input is zero. A step multiplies it by a matrix.
class Decay {
 public:
  static constexpr Index kNever = Index{1} << 48;

  explicit Decay(const Cascade& cascade);

  // The steps after which no digit of a double is left of any state; or kNever.
  [[nodiscard]] Index memory() const { return memory_; }

  // The matrix of so many steps, row by row.
  [[nodiscard]] std::vector<double> after(Index steps) const;

 private:
  using Matrix = std::vector<long double>;

  [[nodiscard]] Matrix product(const Matrix& a, const Matrix& b) const;

  size_t size_;
  std::vector<Matrix> doublings_;  // of 1, 2, 4... steps, as long as anything is left
  Index memory_ = kNever;
};

}  // namespace gpukit
