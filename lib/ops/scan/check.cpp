// One sum after another, in long double.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/scan/scan.hpp"

namespace gpukit {

Check ScanProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index length = result.shape().back();
  const double rounding = epsilon_of(result.dtype());
  const auto error_in = [&](Index row) {
    Precise sum = 0;
    double terms = 0;
    double worst = 0;
    for (Index i = row * length; i < (row + 1) * length; ++i) {
      sum += precise_at(*originals[0], i);
      terms += std::abs(exact_at(*originals[0], i));
      if (rounding == 0 && precise_at(result, i) != sum) return HUGE_VAL;
      const double allowed = rounding * std::abs(Exact(sum)) + 0x1p-40 * terms + smallest_normal(result.dtype());
      if (rounding > 0)
        worst = std::max(worst, scaled_error(exact_at(result, i), rounded_to(result.dtype(), sum), allowed));
    }
    return worst;
  };
  return {worst_error(result.spec.stored() / length, static_cast<double>(length), workers, error_in), 2};
}

}  // namespace gpukit
