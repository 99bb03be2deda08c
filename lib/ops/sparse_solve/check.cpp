// The relative residual, as it is and with the rows scaled, recomputed in extended precision. What rounding may add, a
// share of |A| |x|, is let off.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

namespace {

// The residual must be small, or else at right angles to every column.
double least_squares_error(const SolveProblem& problem, Inputs originals, const Array& result, Index side) {
  using Wide = std::complex<long double>;
  const Array& a = *originals[0];
  std::vector<Wide> gradient(a.shape()[1]);
  std::vector<long double> column_squares(a.shape()[1]);
  long double residual = 0;
  long double right_side = 0;
  long double terms = 0;
  for (Index row = 0; row < a.shape()[0]; ++row) {
    Wide product = 0;
    Wide b = 0;
    long double size = 0;
    for (Index k = a.csr->offsets()[row]; k < a.csr->offsets()[row + 1]; ++k) {
      const Wide term = Wide(exact_at(a, k)) * Wide(exact_at(result, a.csr->columns()[k] * problem.sides() + side));
      product += term;
      size += std::abs(term);
      b += exact_at(a, k);
    }
    if (originals.size() > 1) b = exact_at(*originals[1], row * problem.sides() + side);
    for (Index k = a.csr->offsets()[row]; k < a.csr->offsets()[row + 1]; ++k) {
      gradient[a.csr->columns()[k]] += std::conj(Wide(exact_at(a, k))) * (b - product);
      column_squares[a.csr->columns()[k]] += std::norm(Wide(exact_at(a, k)));
    }
    residual += std::norm(b - product);
    right_side += std::norm(b);
    terms += size * size;
  }
  if (residual == 0) return 0;
  long double slope = 0;
  for (size_t j = 0; j < gradient.size(); ++j)
    slope += column_squares[j] > 0 ? std::norm(gradient[j]) / column_squares[j] : 0;
  const long double excused = (4 * kRoundingLevel + (problem.single_precision() ? 0x1p-23 : 0)) *
                              (std::sqrt(terms) + std::sqrt(right_side)) * 4;
  const auto relative = [&](long double squares, long double to) {
    return static_cast<double>(std::max<long double>(0, std::sqrt(squares) - excused) / std::sqrt(to));
  };
  return std::isfinite(residual) ? std::min(relative(slope, residual), relative(residual, right_side)) : HUGE_VAL;
}

}  // namespace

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
      const long double weight = scaled && row_size > 0 ? 1 / (row_size * row_size) : 1;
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
                      [&](Index side) {
                        return tall() ? least_squares_error(*this, originals, result, side)
                                      : worse(error_in(side, false), error_in(side, true));
                      }),
          settings_.tolerance};
}

}  // namespace gpukit
