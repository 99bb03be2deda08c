// The relative residual, recomputed in extended precision. Rounding x may add its share of |A| |x| to --tol.
#include "lib/core/comparison.hpp"
#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

Check SolveProblem::check(Inputs originals, const Array& result, const Workers& /*workers*/) const {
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
      const Wide term = Wide(exact_at(a, k)) * Wide(exact_at(result, a.csr->columns()[k]));
      product += term;
      size += std::abs(term.real()) + std::abs(term.imag());
      b += exact_at(a, k);
    }
    if (originals.size() > 1) b = exact_at(*originals[1], row);
    residual += std::norm(b - product);
    right_side += std::norm(b);
    terms += size * size;
  }
  const auto relative = [&](long double squares) {
    return squares == 0 ? 0 : static_cast<double>(std::sqrt(squares / right_side));
  };
  const double excused = std::min(kLargestExcusedResidual, 4 * kRoundingLevel * relative(terms));
  return {relative(residual), settings_.tolerance + excused + (single_precision() ? 0x1p-23 * relative(terms) : 0)};
}

}  // namespace gpukit
