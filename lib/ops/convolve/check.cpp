// Each element against its weighted sum. The error is relative to the largest sum that this input and kernel could
// give, since the errors of a convolution by FFT are spread evenly.
#include "lib/core/comparison.hpp"
#include "lib/core/plain_picture.hpp"
#include "lib/core/statistics.hpp"
#include "lib/ops/convolve/convolve.hpp"

namespace gpukit {

Check ConvolveProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Stencil& s = stencil_;
  const std::vector<double>& weights = filter_->weights;
  const PlainPicture picture(*originals[0], s.border, s.fill);
  const Statistics values = statistics_of(*originals[0], workers);
  double scale = 0;
  for (const double weight : weights) scale += std::abs(weight);
  scale *= std::max({0.0, -values.lowest, values.highest, std::abs(s.fill)});

  const auto error_at = [&](Index index) {
    const Index x = index / s.channels % s.out_width;
    const Index y = index / s.channels / s.out_width;
    double sum = 0;
    for (Index r = 0; r < s.rows; ++r) {
      for (Index c = 0; c < s.columns; ++c) {
        const double weight = weights[r * s.columns + c];
        if (weight != 0) sum += weight * picture.at(y + s.top + r, x + s.left + c, index % s.channels);
      }
    }
    return scaled_error(exact_at(result, index), sum, scale);
  };
  const auto taps = static_cast<double>(weights.size());
  return {worst_error(result.spec.stored(), taps, workers, error_at),
          (16 + 8 * std::sqrt(taps)) * epsilon_of(result.dtype())};
}

}  // namespace gpukit
