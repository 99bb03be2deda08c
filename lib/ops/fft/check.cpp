// A small result is compared with the defining sums, element by element. The error is relative to the size of a typical
// element plus 1/64 of the largest possible one, since a transform's rounding errors follow those and not the element.
//
// A large one is covered by a checksum for each transform: its elements are summed with weights that turn at a steady
// rate. The transform of such weights is a geometric series, so the same sum can be had from the input in one pass.
#include <algorithm>
#include <numbers>
#include <utility>

#include "lib/arrays/conversion.hpp"
#include "lib/ops/fft/fft.hpp"
#include "lib/primitives/checksums.hpp"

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

double divisor_of(const FftSettings& s) {
  const auto count = static_cast<double>(element_count(s.lengths));
  return s.norm == FftNorm::kOrtho ? std::sqrt(count) : (s.norm == FftNorm::kForward) != s.inverse ? count : 1;
}

double error_by_definition(const FftSettings& s, const Array& input, const Array& result, const Workers& workers) {
  const double divisor = divisor_of(s);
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
  return worst_error(result.spec.stored(), 8 * static_cast<double>(element_count(s.lengths)), workers, error_at);
}

// The weights along one transformed axis: of the result's positions, and of the input's that give the same sum.
class Probe {
 public:
  // Frequency k gets the weight exp(2 pi i k rate / 2n). The rate is odd, so no term of the series is singular.
  Probe(const FftSettings& s, size_t i, bool conjugated)
      : s_(s),
        n_(s.lengths[i]),
        halved_(s.real && i + 1 == s.axes.size()),
        shifted_(s.shift && !halved_),
        rate_((conjugated ? -1 : 1) * (2 * (n_ * 382 / 1000) + 1)) {}

  [[nodiscard]] Checksums for_result(Index extent, const Workers& workers) const {
    return table(extent, workers, [&](Index place) {
      return std::polar(1.0,
                        angle(__int128{shifted_ && !s_.inverse ? (place + n_ - n_ / 2) % n_ : place} * rate_, 2 * n_));
    });
  }

  [[nodiscard]] Checksums for_input(Index available, Index outputs, const Workers& workers) const {
    const Index used = std::min(available, halved_ && s_.inverse ? n_ / 2 + 1 : n_);
    return table(available, workers, [&](Index place) {
      const Index j = shifted_ && s_.inverse ? (place + available - available / 2) % available : place;
      if (j >= used) return Exact(0);
      const __int128 step = rate_ + (s_.inverse ? 2 : -2) * j;
      const double twins = halved_ && s_.inverse && j != 0 && 2 * j != n_ ? 2 : 1;
      return twins * window_at(s_.window, static_cast<double>(j), static_cast<double>(used)) * sine(step * outputs) /
             sine(step) * std::polar(1.0, angle(step * (outputs - 1), 4 * n_));
    });
  }

 private:
  // So many parts of a turn, reduced exactly.
  static double angle(__int128 parts, Index whole) {
    return kTurn * static_cast<double>(static_cast<Index>(parts % whole)) / static_cast<double>(whole);
  }

  // Of so many 4n-ths of a turn. It is taken from the nearest zero, where a rounded angle would lose digits.
  [[nodiscard]] double sine(__int128 parts) const {
    const Index rest = modulo(static_cast<Index>(parts % (4 * n_)) + n_, 4 * n_) - n_;
    return std::sin(angle(rest > n_ ? 2 * n_ - rest : rest, 4 * n_));
  }

  static Checksums table(Index count, const Workers& workers, const std::function<Exact(Index)>& weight) {
    Checksums weights{std::vector<Exact>(count), std::vector<double>(count)};
    workers.for_ranges(count, kGrain / 16, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) weights.squares[i] = std::norm(weights.values[i] = weight(i));
    });
    return weights;
  }

  const FftSettings& s_;
  Index n_;
  bool halved_;
  bool shifted_;
  Index rate_;
};

// Sums over the transformed axes, from the last to the first. What remains is a checksum for each transform.
Checksums sum_over_axes(const Array& array, double unit, const FftSettings& s, const Workers& workers,
                        const std::function<Checksums(size_t)>& weights_of) {
  Shape shape = array.shape();
  std::optional<Checksums> sums;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const auto i = static_cast<size_t>(std::ranges::find(s.axes, axis) - s.axes.begin());
    if (i == s.axes.size()) continue;
    const Index outer = element_count(std::span(shape).first(axis));
    const Index inner = element_count(std::span(shape).subspan(axis + 1));
    const Index length = std::exchange(shape[axis], 1);
    const Checksums weights = weights_of(i);
    if (!sums) {
      sums = weighted_sums({array.data(), array.dtype(), outer, length, inner, unit}, weights, workers);
      continue;
    }
    Checksums fewer{std::vector<Exact>(outer * inner), std::vector<double>(outer * inner)};
    for (Index at = 0; at < outer * length * inner; ++at) {
      const Index k = at / inner % length;
      if (weights.squares[k] == 0) continue;
      fewer.values[at / inner / length * inner + at % inner] += sums->values[at] * weights.values[k];
      fewer.squares[at / inner / length * inner + at % inner] += sums->squares[at] * weights.squares[k];
    }
    sums = std::move(fewer);
  }
  return sums.value();
}

// For a result that is linear in the input. The error is relative to the root of the terms' squares on both sides.
double error_by_checksums(const FftSettings& s, const Array& input, const Array& result, const Workers& workers) {
  const double unit = unit_for(input, workers);
  const auto from_input = [&](bool conjugated) {
    return sum_over_axes(input, unit, s, workers, [&](size_t i) {
      return Probe(s, i, conjugated).for_input(input.shape()[s.axes[i]], result.shape()[s.axes[i]], workers);
    });
  };
  const Checksums got = sum_over_axes(result, unit, s, workers, [&](size_t i) {
    return Probe(s, i, false).for_result(result.shape()[s.axes[i]], workers);
  });
  const Checksums whole = from_input(false);
  // A real result is half the sum, or the difference, of the complex one and its conjugate.
  const Checksums mirrored = is_complex(result.dtype()) ? whole : from_input(true);
  const double divisor = divisor_of(s);
  return worst_error(std::ssize(got.values), 16, workers, [&](Index i) {
    const Exact twin = std::conj(mirrored.values[i]);
    const Exact expected = is_complex(result.dtype())      ? whole.values[i]
                           : s.part == FftPart::kImaginary ? (whole.values[i] - twin) / Exact(0, 2)
                                                           : (whole.values[i] + twin) / 2.0;
    // One NaN or infinity spoils a whole transform, but for elements whose factor for it is exactly real or imaginary.
    if (!std::isfinite(whole.squares[i]))
      return is_complex(result.dtype()) && std::isfinite(got.squares[i]) ? HUGE_VAL : 0;
    const double tiny = unit * smallest_normal(result.dtype()) * static_cast<double>(element_count(s.lengths));
    return scaled_error(
        got.values[i], expected / divisor,
        std::sqrt(got.squares[i]) + std::sqrt(std::max(whole.squares[i], mirrored.squares[i])) / divisor + tiny);
  });
}

// A magnitude or a phase has no checksum. So the CPU makes the complex result in double precision, the checksums vouch
// for that, and it vouches for the part.
double error_of_part(FftSettings s, const Array& input, const Array& result, const Workers& workers) {
  Pool memory(obtain_host_memory);
  const Workspace host{workers, nullptr, &memory};
  const FftPart part = std::exchange(s.part, FftPart::kComplex);
  s.double_precision = true;
  const FftProblem problem({input.dtype(), input.shape()}, s);
  const Array wide = cast_array(input, problem.inputs[0].dtype, host);
  const Array* const inputs = &wide;
  Array exact = host.allocate(problem.output.value());
  StepResult unused;
  problem.prepare({"", Backend::kCpu}, host)({{&inputs, 1}, {}, exact, host, unused});
  if (!problem.check({&inputs, 1}, exact, workers).passed()) return HUGE_VAL;

  const double unit = unit_for(exact, workers);
  const Checksums sizes = sum_over_axes(exact, unit, s, workers, [&](size_t i) {
    const Index extent = exact.shape()[s.axes[i]];
    return Checksums{std::vector<Exact>(extent), std::vector(extent, 1.0)};
  });
  const double each = static_cast<double>(exact.spec.stored()) / static_cast<double>(sizes.squares.size());
  return worst_error(result.spec.stored(), 64, workers, [&](Index index) {
    Index transform = 0;
    Index stride = 1;
    Index rest = index;
    for (size_t axis = exact.spec.rank(); axis-- > 0; rest /= exact.shape()[axis]) {
      if (std::ranges::count(s.axes, axis) > 0) continue;
      transform += rest % exact.shape()[axis] * stride;
      stride *= exact.shape()[axis];
    }
    const double all = std::sqrt(sizes.squares[transform]) / unit;
    const Exact expected = exact_at(exact, index);
    if (!std::isfinite(all) && std::isfinite(std::abs(expected))) return 0.0;
    return part_error(part, exact_at(result, index), expected, all / std::sqrt(each) + all / 64 + std::abs(expected));
  });
}

}  // namespace

Check FftProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  constexpr double kMostTerms = 1 << 20;  // for the defining sums
  const FftSettings& s = settings_;
  const auto count = static_cast<double>(element_count(s.lengths));
  const bool linear = s.part == FftPart::kComplex || s.part == FftPart::kReal || s.part == FftPart::kImaginary;
  const bool small = s.axes.empty() || count * static_cast<double>(result.spec.stored()) <= kMostTerms;
  const double error = small    ? error_by_definition(s, *originals[0], result, workers)
                       : linear ? error_by_checksums(s, *originals[0], result, workers)
                                : error_of_part(s, *originals[0], result, workers);
  return {error, (16 + 4 * std::log2(count)) * epsilon_of(result.dtype())};
}

}  // namespace gpukit
