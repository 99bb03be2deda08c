// The powers are the transform of the frames' circular autocorrelation, which needs no transform to work out. So each
// lag of it is a checksum over all frequencies. A small job is compared at every lag, and a large one at eight.
#include <numbers>
#include <numeric>

#include "lib/arrays/comparison.hpp"
#include "lib/ops/psd/psd.hpp"

namespace gpukit {
namespace {

using LongComplex = std::complex<long double>;

std::vector<Index> lags_to_check(Index length, double work_a_lag) {
  constexpr double kSmallJob = 1 << 26;
  std::vector<Index> lags;
  if (work_a_lag * static_cast<double>(length) > kSmallJob) {
    for (const double share : {0.0, 0.0031, 0.0173, 0.0909, 0.1459, 0.2361, 0.382, 0.5})
      lags.push_back(static_cast<Index>(std::ceil(share * static_cast<double>(length))) % length);
    return lags;
  }
  for (Index lag = 0; lag <= length / 2; ++lag) lags.push_back(lag);
  return lags;
}

}  // namespace

Check PsdProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index length = settings_.length;
  const auto size = static_cast<double>(length);
  const bool two_sided = is_complex(inputs[0].dtype);
  const std::vector<Index> lags = lags_to_check(length, static_cast<double>(frames_ * width()));
  std::vector<double> window;
  for (Index i = 0; i < length; ++i) window.push_back(window_weight(settings_.window, i, length));
  const double energy = std::inner_product(window.begin(), window.end(), window.begin(), 0.0);
  const double scale = size / (settings_.rate * energy * static_cast<double>(settings_.all_frames));
  const auto bin_of = [&](Index row) { return two_sided ? row - length / 2 : row; };
  const auto cell = [&](Index row, Index column) { return result.at(row * (1 + channels_) + column).re; };

  double worst = 0;
  for (Index row = 0; row < result.shape()[0]; ++row)
    worst = worse(worst,
                  scaled_error(cell(row, 0), static_cast<double>(bin_of(row)) / size * settings_.rate, settings_.rate));
  for (Index channel = 0; channel < channels_; ++channel) {
    const Index grain = std::max(grain_for(length * std::ssize(lags)), frames_ / 256);
    std::vector<std::vector<Exact>> parts(static_cast<size_t>(divide_up(frames_, grain)),
                                          std::vector<Exact>(lags.size()));
    workers.for_ranges(frames_, grain, [&](Index begin, Index end) {
      std::vector<Exact> frame(static_cast<size_t>(length));
      for (Index first = begin * settings_.hop; first < end * settings_.hop; first += settings_.hop) {
        LongComplex sum = 0;
        for (Index i = 0; i < length; ++i) sum += frame[i] = exact_at(*originals[0], (first + i) * channels_ + channel);
        for (Index i = 0; i < length; ++i) frame[i] = Exact(LongComplex(frame[i]) - sum / (1.0L * size)) * window[i];
        for (size_t k = 0; k < lags.size(); ++k) {
          for (Index i = 0, later = lags[k]; i < length; ++i, later = later + 1 == length ? 0 : later + 1)
            parts[begin / grain][k] += frame[later] * std::conj(frame[i]);
        }
      }
    });
    const auto expected = [&](Index k) {
      return scale * std::accumulate(parts.begin(), parts.end(), Exact(),
                                     [k](Exact sum, const auto& part) { return sum + part[k]; });
    };
    worst = worse(worst, worst_error(std::ssize(lags), 32 * size, workers, [&](Index k) {
                    Exact got = 0;
                    for (Index row = 0; row < result.shape()[0]; ++row) {
                      const auto turns = static_cast<double>(modulo(bin_of(row) * lags[k], length)) / size;
                      got += cell(row, 1 + channel) * std::polar(1.0, 2 * std::numbers::pi * turns);
                    }
                    if (!std::isfinite(expected(0).real())) return std::isfinite(got.real()) ? HUGE_VAL : 0;
                    return scaled_error(two_sided ? got : got.real(), expected(k),
                                        std::max(expected(0).real(), smallest_normal(DType::kFloat64)));
                  }));
  }
  return {worst, 64 * epsilon_of(inputs[0].dtype) +
                     4 * std::sqrt(size * static_cast<double>(frames_)) * epsilon_of(DType::kFloat64)};
}

}  // namespace gpukit
