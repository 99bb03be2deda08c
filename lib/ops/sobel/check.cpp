// Each element against the two 3 x 3 correlations, relative to the sum of their terms' magnitudes.
#include <array>

#include "lib/arrays/comparison.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/plain_picture.hpp"
#include "lib/ops/sobel/sobel.hpp"

namespace gpukit {

Check SobelProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Gradient& g = gradient_;
  const Stencil& s = g.stencil;
  const PlainPicture picture(*originals[0], s.border, 0);
  const auto grey = [&](Index y, Index x, Index channel) {
    if (g.luma_channels < 3) return picture.at(y, x, channel);
    return 0.299 * picture.at(y, x, 0) + 0.587 * picture.at(y, x, 1) + 0.114 * picture.at(y, x, 2);
  };
  const std::array smooth{g.side, g.middle, g.side};

  const auto error_at = [&](Index index) {
    double x = 0;
    double y = 0;
    double scale = 0;
    for (int r = -1; r <= 1; ++r) {
      for (int c = -1; c <= 1; ++c) {
        const double value =
            grey(index / s.channels / s.width + s.top + 1 + r, index / s.channels % s.width + c, index % s.channels);
        x += smooth.at(r + 1) * c * value;
        y += smooth.at(c + 1) * r * value;
        scale += g.middle * std::abs(value);
      }
    }
    const double got = result.at(index).re;
    const double length = std::hypot(x, y);
    const bool angular = g.part == GradientPart::kDirection;
    const double expected = angular                      ? std::atan2(y, x)
                            : g.part == GradientPart::kX ? x
                            : g.part == GradientPart::kY ? y
                                                         : length;
    // A wrong side of the threshold counts by how far the value is from it; a wrong angle, by how far the vector moves.
    if (g.mask)
      return (got != 0) == (expected > g.threshold)
                 ? 0
                 : scaled_error(g.threshold, expected, scale) * (angular ? length : 1);
    if (angular && !std::isfinite(length)) return 0.0;  // such a gradient has no direction to compare with
    if (angular) return scaled_error(length * Exact(std::cos(got), std::sin(got)), {x, y}, scale);
    return stored_error(result, index, expected, scale);
  };
  return {worst_error(result.spec.stored(), 16, workers, error_at), 8 * epsilon_of(filtered_type(s.sample))};
}

}  // namespace gpukit
