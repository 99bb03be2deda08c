// The residual, in extended precision and relative to |A||x| + |b|. Where A is not square it need not vanish, but it
// must be orthogonal to A's columns.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/solve/solve.hpp"

namespace gpukit {

Check check_dense(const DenseSystem& system, Inputs originals, const Array& result, const Workers& workers) {
  using Wide = std::complex<long double>;
  const Index m = system.equations;
  const Index n = system.unknowns;
  const auto error_in = [&](Index side) {
    std::vector<Wide> projected(n);
    long double a = 0;  // these are sums of squares
    long double b = 0;
    long double x = 0;
    long double residuals = 0;
    long double projections = 0;
    const auto square = [](Wide z) { return z.real() * z.real() + z.imag() * z.imag(); };
    for (Index i = 0; i < m; ++i) {
      Wide residual = exact_at(*originals[1], i * system.sides + side);
      b += square(residual);
      for (Index j = 0; j < n; ++j) {
        const Wide entry = exact_at(*originals[0], i * n + j);
        a += square(entry);
        residual -= entry * Wide(exact_at(result, j * system.sides + side));
      }
      residuals += square(residual);
      for (Index j = 0; j < n && m != n; ++j)
        projected[j] += Wide(std::conj(exact_at(*originals[0], i * n + j))) * residual;
    }
    for (Index j = 0; j < n; ++j) {
      x += square(exact_at(result, j * system.sides + side));
      projections += square(projected[j]);
    }
    const long double squares = m == n ? residuals : projections == 0 ? 0 : projections / a;
    return squares == 0 ? 0 : static_cast<double>(std::sqrt(squares) / (std::sqrt(a * x) + std::sqrt(b)));
  };
  return {worst_error(system.sides, 4 * static_cast<double>(m * n), workers, error_in),
          static_cast<double>(512 + std::max(m, n)) * epsilon_of(DType::kFloat64)};
}

}  // namespace gpukit
