// The relative residual, recomputed in extended precision. What rounding may add, a share of |A| |x|, is let off.
#include "lib/core/comparison.hpp"
#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

Check SolveProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const auto error_in = [&](Index side) {
    using Wide = std::complex<long double>;
    const Array& a = *originals[0];
    const Index n = a.shape()[0];
    long double residual = 0;
    long double right_side = 0;
    long double terms = 0;
    for (Index row = 0; row < n; ++row) {
      Wide product = 0;
      Wide b = 0;
      long double size = 0;
      for (Index k = a.csr->offsets()[row]; k < a.csr->offsets()[row + 1]; ++k) {
        const Wide term = Wide(exact_at(a, k)) * Wide(exact_at(result, a.csr->columns()[k] * sides() + side));
        product += term;
        size += std::abs(term.real()) + std::abs(term.imag());
        b += exact_at(a, k);
      }
      if (originals.size() > 1) b = exact_at(*originals[1], row * sides() + side);
      residual += std::norm(b - product);
      right_side += std::norm(b);
      terms += size * size;
    }
    const auto relative = [&](long double squares) {
      return squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / right_side));
    };
    const double excused = (4 * kRoundingLevel + (single_precision() ? 0x1p-23 : 0)) * relative(terms);
    return std::isfinite(excused) ? std::max(0.0, relative(residual) - excused) : HUGE_VAL;
  };
  return {worst_error(sides(), 4 * static_cast<double>(inputs[0].stored()), workers, error_in), settings_.tolerance};
}

}  // namespace gpukit
