// Each element against its weighted sum. The error is relative to the largest sum that this input and kernel could
// give, since the errors of a convolution by FFT are spread evenly.
#include "lib/core/comparison.hpp"
#include "lib/core/statistics.hpp"
#include "lib/ops/convolve/convolve.hpp"
#include "lib/signal/picture.hpp"
#include "lib/signal/plain_picture.hpp"

namespace gpukit {

Check ConvolveProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Correlation& c = correlation_;
  const std::vector<double>& weights = filter_->weights;
  const Statistics values = statistics_of(*originals[0], workers);
  double scale = 0;
  for (const double weight : weights) scale += std::abs(weight);
  scale *= std::max({0.0, -values.lowest, values.highest, std::abs(c.fill)});

  const auto neighbour = [&](Index output, Index tap) {
    Index index = 0;
    Index stride = 1;
    for (size_t axis = c.shape.size(); axis-- > 0;
         output /= c.out_shape[axis], tap /= c.taps[axis], stride *= c.shape[axis]) {
      const Index position = output % c.out_shape[axis] + c.offsets[axis] + tap % c.taps[axis];
      if (c.border == Border::kConstant && (position < 0 || position >= c.shape[axis])) return c.fill;
      index += stride * plainly_inside(position, c.shape[axis], c.border);
    }
    return originals[0]->at(index).re;
  };
  const auto error_at = [&](Index index) {
    double sum = 0;
    for (Index tap = 0; tap < std::ssize(weights); ++tap)
      sum += weights[tap] == 0 ? 0 : weights[tap] * neighbour(index, tap);
    return stored_error(result, index, sum, scale);
  };
  const auto taps = static_cast<double>(weights.size());
  return {worst_error(result.spec.stored(), 4 * taps, workers, error_at),
          (16 + 8 * std::sqrt(taps)) * epsilon_of(filtered_type(c.sample))};
}

}  // namespace gpukit
