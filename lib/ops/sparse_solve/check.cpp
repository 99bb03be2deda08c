// The relative residual, as it is and with the rows scaled, recomputed in extended precision. What rounding may add, a
// share of |A| |x|, is let off.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

Check SolveProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const auto error_in = [&](Index side, bool scaled) {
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
      long double row_size = 0;
      for (Index k = a.csr->offsets()[row]; k < a.csr->offsets()[row + 1]; ++k) {
        const Wide term = Wide(exact_at(a, k)) * Wide(exact_at(result, a.csr->columns()[k] * sides() + side));
        product += term;
        size += std::abs(term.real()) + std::abs(term.imag());
        b += exact_at(a, k);
        row_size += std::abs(exact_at(a, k));
      }
      if (originals.size() > 1) b = exact_at(*originals[1], row * sides() + side);
      const long double weight = scaled ? 1 / (row_size * row_size) : 1;
      residual += weight * std::norm(b - product);
      right_side += weight * std::norm(b);
      terms += weight * size * size;
    }
    const auto relative = [&](long double squares) {
      return squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / right_side));
    };
    const double excused = (4 * kRoundingLevel + (single_precision() ? 0x1p-23 : 0)) * relative(terms);
    return std::isfinite(excused) ? std::max(0.0, relative(residual) - excused) : HUGE_VAL;
  };
  return {worst_error(sides(), 4 * static_cast<double>(inputs[0].stored()), workers,
                      [&](Index side) { return worse(error_in(side, false), error_in(side, true)); }),
          settings_.tolerance};
}

}  // namespace gpukit
