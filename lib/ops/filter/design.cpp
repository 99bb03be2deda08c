#include "lib/ops/filter/design.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <numbers>

#include "lib/core/error.hpp"

namespace gpukit {
namespace {

// c0 + c1 s + c2 s^2, where s is the analogue filter's frequency.
using Quadratic = std::array<long double, 3>;

// The bilinear transform, s = (z - 1) / (z + 1).
Section digital_section(const Quadratic& above, const Quadratic& below) {
  const auto in_z = [second_order = below[2] != 0](const Quadratic& c) {
    return second_order ? Quadratic{c[0] + c[1] + c[2], 2 * (c[0] - c[2]), c[0] - c[1] + c[2]}
                        : Quadratic{c[0] + c[1], c[0] - c[1], 0};
  };
  const Quadratic b = in_z(above);
  const Quadratic a = in_z(below);
  const auto scaled = [&](long double value) { return static_cast<double>(value / a[0]); };
  return {scaled(b[0]), scaled(b[1]), scaled(b[2]), scaled(a[1]), scaled(a[2])};
}

}  // namespace

// The poles of a low-pass with a cut-off of 1 lie evenly on the left half of the unit circle. Each is moved to the
// wanted band, which for two cut-offs makes two of it. The most damped come first.
Cascade butterworth(PassBand band, int order, const std::vector<double>& cut_offs) {
  constexpr long double kPi = std::numbers::pi_v<long double>;
  const long double low = std::tan(kPi * cut_offs.front());
  const long double high = std::tan(kPi * cut_offs.back());
  const long double width = high - low;
  const long double centre_squared = low * high;
  const Quadratic above = band == PassBand::kLow       ? Quadratic{centre_squared, 0, 0}
                          : band == PassBand::kHigh    ? Quadratic{0, 0, 1}
                          : band == PassBand::kBetween ? Quadratic{0, width, 0}
                                                       : Quadratic{centre_squared, 0, 1};
  Cascade cascade;
  const auto add = [&](const Quadratic& zeros, const Quadratic& poles) {
    cascade.sections[cascade.count++] = digital_section(zeros, poles);
  };
  const auto add_pair = [&](std::complex<long double> pole) { add(above, {std::norm(pole), -2 * pole.real(), 1}); };
  if (order % 2 == 1 && cut_offs.size() == 2) add(above, {centre_squared, width, 1});
  if (order % 2 == 1 && cut_offs.size() == 1)
    add(band == PassBand::kLow ? Quadratic{low, 0, 0} : Quadratic{0, 1, 0}, {low, 1, 0});
  for (int k = 1 + order % 2; k < order; k += 2) {
    const std::complex<long double> pole = -std::polar(1.0L, kPi * k / (2 * order));
    if (cut_offs.size() == 1) {
      add_pair(pole * low);
      continue;
    }
    const std::complex<long double> middle = pole * width / 2.0L;
    for (const long double side : {1, -1}) add_pair(middle + side * std::sqrt(middle * middle - centre_squared));
  }
  return cascade;
}

Cascade read_sections(const Array& rows) {
  constexpr Index kColumns = 6;
  constexpr double kRounding = 1e-12;
  const Index count = rows.spec.stored() / kColumns;
  if (is_complex(rows.dtype()) || count == 0 || rows.spec.rank() > 2 || rows.shape().back() != kColumns) {
    refuse("--sos is {} {}, but it takes rows of six real numbers: b0, b1, b2, a0, a1, a2.", describe(rows.shape()),
           name_of(rows.dtype()));
  }
  if (count > kMostSections)
    refuse("--sos has {} sections, but the most is {}. Chain two filters.", count, kMostSections);
  Cascade cascade{static_cast<int>(count)};
  for (Index row = 0; row < count; ++row) {
    const auto cell = [&](Index column) {
      const double value = rows.at(row * kColumns + column).re / rows.at(row * kColumns + 3).re;
      if (!std::isfinite(value)) refuse("row {} of --sos has NaN or infinity, or an a0 of 0.", row + 1);
      return value;
    };
    const Section& section = cascade.sections[row] = {cell(0), cell(1), cell(2), cell(4), cell(5)};
    if (section.a2 > 1 + kRounding || std::abs(section.a1) > 1 + section.a2 + kRounding) {
      refuse("row {} of --sos is unstable: it has a pole outside the unit circle. Was it saved with too few digits?",
             row + 1);
    }
  }
  return cascade;
}

int extension_of(const Cascade& cascade) {
  const std::span sections(cascade.sections, static_cast<size_t>(cascade.count));
  const auto first_order =
      std::min(std::ranges::count(sections, 0.0, &Section::b2), std::ranges::count(sections, 0.0, &Section::a2));
  return 3 * (cascade.state_size() + 1 - static_cast<int>(first_order));
}

Decay::Decay(const Cascade& cascade) : size_(static_cast<size_t>(cascade.state_size())) {
  Matrix step(size_ * size_);
  for (size_t column = 0; column < size_; ++column) {
    long double value = 0;
    for (size_t row = 0; row < size_; row += 2) {
      const Section& section = cascade.sections[row / 2];
      long double first = row == column ? 1 : 0;
      long double second = (row + 1 == column ? 1 : 0) - section.sign() * first;
      value = section.step(value, first, second);
      step[row * size_ + column] = first;
      step[(row + 1) * size_ + column] = second + section.sign() * first;
    }
  }
  const auto has_faded = [](const Matrix& matrix) {
    return std::ranges::all_of(matrix, [](long double entry) { return std::abs(entry) < 1e-16L; });
  };
  for (; !has_faded(step); step = product(step, step)) {
    if (Index{1} << doublings_.size() == kNever) return;
    doublings_.push_back(step);
  }
  // The most steps that leave something, bit by bit from the top.
  step = doublings_.back();
  memory_ = (Index{1} << (doublings_.size() - 1)) + 1;
  for (size_t bit = doublings_.size() - 1; bit-- > 0;) {
    Matrix longer = product(step, doublings_[bit]);
    if (has_faded(longer)) continue;
    step = std::move(longer);
    memory_ += Index{1} << bit;
  }
}

std::vector<double> Decay::after(Index steps) const {
  Matrix matrix(size_ * size_);
  for (size_t i = 0; i < size_ && steps < memory_; ++i) matrix[i * size_ + i] = 1;
  for (size_t bit = 0; bit < doublings_.size(); ++bit) {
    if ((steps >> bit & 1) != 0) matrix = product(matrix, doublings_[bit]);
  }
  return {matrix.begin(), matrix.end()};
}

// Both are zero above their diagonal of 2 x 2 blocks.
Decay::Matrix Decay::product(const Matrix& a, const Matrix& b) const {
  Matrix result(size_ * size_);
  for (size_t row = 0; row < size_; ++row) {
    for (size_t column = 0; column <= (row | 1); ++column) {
      long double sum = 0;
      for (size_t k = column / 2 * 2; k <= (row | 1); ++k) sum += a[row * size_ + k] * b[k * size_ + column];
      result[row * size_ + column] = sum;
    }
  }
  return result;
}

}  // namespace gpukit
