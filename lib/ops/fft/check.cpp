// Each checked element against the defining sum. The error is relative to the size of a typical element plus 1/64 of
// the largest possible one, since a transform's rounding errors follow those and not the element itself.
#include <algorithm>
#include <numbers>

#include "lib/core/comparison.hpp"
#include "lib/ops/fft/fft.hpp"

namespace gpukit {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;

struct Term {
  Index position;
  Exact factor;
};

struct Sum {
  std::complex<long double> value;
  double squares = 0;
  double magnitudes = 0;
};

double window_at(FftWindow window, double j, double n) {
  if (window == FftWindow::kNone || n == 1) return 1;
  if (window == FftWindow::kBartlett) return 2 * std::min(j, n - j) / n;
  if (window == FftWindow::kBlackman) return 0.42 - 0.5 * std::cos(kTurn * j / n) + 0.08 * std::cos(2 * kTurn * j / n);
  const double level = window == FftWindow::kHann ? 0.5 : 0.54;
  return level - (1 - level) * std::cos(kTurn * j / n);
}

// The input positions along transformed axis `i` that output position `k` draws on.
std::vector<Term> terms_of(const FftSettings& s, size_t i, Index available, Index k) {
  const Index n = s.lengths[i];
  const bool halved = s.real && i + 1 == s.axes.size();
  const bool shifted = s.shift && !halved;
  if (shifted && !s.inverse) k = (k + n - n / 2) % n;
  const Index used = std::min(available, halved && s.inverse ? n / 2 + 1 : n);
  std::vector<Term> terms;
  for (Index j = 0; j < used; ++j) {
    const double turns = static_cast<double>(__int128{j} * k % n) / static_cast<double>(n);
    const double twins = halved && s.inverse && j != 0 && 2 * j != n ? 2 : 1;
    const double weight = twins * window_at(s.window, static_cast<double>(j), static_cast<double>(used));
    terms.push_back({shifted && s.inverse ? (j + available / 2) % available : j,
                     weight * std::polar(1.0, s.inverse ? kTurn * turns : -kTurn * turns)});
  }
  return terms;
}

void add_terms(const Array& input, const std::vector<std::vector<Term>>& terms, size_t axis, Index offset, Exact factor,
               Sum& sum) {
  if (axis == terms.size()) {
    const Exact value = exact_at(input, offset);
    sum.value += value * factor;
    sum.squares += std::norm(value);
    sum.magnitudes += std::abs(value.real()) + std::abs(value.imag());
    return;
  }
  for (const Term& term : terms[axis]) {
    add_terms(input, terms, axis + 1, offset * input.shape()[axis] + term.position, factor * term.factor, sum);
  }
}

// Parts are compared where they are linear in the value.
double part_error(FftPart part, Exact got, Exact expected, double scale) {
  switch (part) {
    case FftPart::kComplex: return scaled_error(got, expected, scale);
    case FftPart::kReal: return scaled_error(got, expected.real(), scale);
    case FftPart::kImaginary: return scaled_error(got, expected.imag(), scale);
    case FftPart::kMagnitude: return scaled_error(got, std::abs(expected), scale);
    case FftPart::kPower: return scaled_error(std::sqrt(got), std::abs(expected), scale);
    case FftPart::kDecibels:
      return scaled_error(std::pow(10.0, got.real() / 20), std::abs(expected), scale + 4 * std::abs(expected));
    default:
      return scaled_error(std::abs(expected) * Exact(std::cos(got.real()), std::sin(got.real())), expected, scale);
  }
}

}  // namespace

Check FftProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const FftSettings& s = settings_;
  const Array& input = *originals[0];
  const auto count = static_cast<double>(element_count(s.lengths));
  const double divisor = s.norm == FftNorm::kOrtho                    ? std::sqrt(count)
                         : (s.norm == FftNorm::kForward) != s.inverse ? count
                                                                      : 1;
  const auto error_at = [&](Index index) {
    std::vector<std::vector<Term>> terms(result.shape().size());
    Index rest = index;
    for (size_t axis = terms.size(); axis-- > 0;) {
      const Index k = rest % result.shape()[axis];
      rest /= result.shape()[axis];
      const auto i = static_cast<size_t>(std::ranges::find(s.axes, axis) - s.axes.begin());
      terms[axis] = i == s.axes.size() ? std::vector<Term>{{k, 1.0}} : terms_of(s, i, input.shape()[axis], k);
    }
    Sum sum;
    add_terms(input, terms, 0, 0, 1, sum);
    const Exact expected = Exact(sum.value) / divisor;
    return part_error(s.part, exact_at(result, index), expected,
                      (std::sqrt(sum.squares) + sum.magnitudes / 64) / divisor + std::abs(expected));
  };
  return {worst_error(result.spec.stored(), 8 * count, workers, error_at),
          (16 + 4 * std::log2(count)) * epsilon_of(result.dtype())};
}

}  // namespace gpukit
