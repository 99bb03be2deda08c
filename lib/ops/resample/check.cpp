// Each output against its sum over the low-pass's whole length, with weights that are worked out anew.
#include <numbers>

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/ops/resample/resample.hpp"

namespace gpukit {
namespace {

// The Bessel function I0, by its power series.
double plain_bessel(double x) {
  double sum = 1;
  double term = 1;
  for (int k = 1; term > 1e-18; ++k) sum += term *= x * x / (4 * k * k);
  return sum;
}

}  // namespace

Check ResampleProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const auto [up, down] = std::pair(ratio_.up, ratio_.down);
  const Index half = 10 * std::max(up, down);
  std::vector<double> h;
  long double total = 0;
  for (Index i = -half; i <= half; ++i) {
    const double x = std::numbers::pi * static_cast<double>(i) / static_cast<double>(std::max(up, down));
    const double edge = static_cast<double>(i) / static_cast<double>(half);
    total += h.emplace_back((i == 0 ? 1 : std::sin(x) / x) * plain_bessel(5 * std::sqrt(1 - edge * edge)));
  }
  const auto gain = static_cast<double>(up / total);
  const Statistics values = statistics_of(*originals[0], workers);
  const double scale = std::max({values.highest, -values.lowest, smallest_normal(result.dtype())});
  const Index rows = inputs[0].shape[time_axis_];
  const auto error_at = [&](Index index) {
    const Index centre = (offsets_.output + index / channels_) * down - offsets_.input * up;
    double sum = 0;
    for (Index row = std::max<Index>((centre - half) / up, 0); row < rows && row * up <= centre + half; ++row) {
      if (const Index tap = centre - row * up + half; tap < std::ssize(h))
        sum += h[tap] * part_at(*originals[0], row * channels_ + index % channels_);
    }
    const double got = part_at(result, index);
    // Weights at the sinc's zeros have a sign only by rounding, so an infinity may come out as any of the three.
    return !std::isfinite(got) && !std::isfinite(sum) ? 0 : scaled_error(got, gain * sum, scale);
  };
  const auto taps = static_cast<double>(most_taps());
  return {worst_error(output->shape[time_axis_] * channels_, taps, workers, error_at),
          (32 + 4 * std::sqrt(taps)) * epsilon_of(result.dtype())};
}

}  // namespace gpukit
