// Each element against its dot product, relative to the sum of the terms' magnitudes.
#include "lib/core/comparison.hpp"
#include "lib/ops/matmul/matmul.hpp"

namespace gpukit {

Check MatmulProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index m = one_.m;
  const Index n = one_.n;
  const Index k = one_.k;
  const auto error_at = [&](Index index) {
    const Index column = index % n;
    const Index row = index / n % m;
    Index a_start = 0;
    Index b_start = 0;
    Index a_size = m * k;
    Index b_size = k * n;
    Index rest = index / n / m;
    for (size_t axis = batch_.size(); axis-- > 0;) {
      const Index position = rest % batch_[axis];
      rest /= batch_[axis];
      if (a_batch_[axis] > 1) a_start += position * a_size;
      if (b_batch_[axis] > 1) b_start += position * b_size;
      a_size *= a_batch_[axis];
      b_size *= b_batch_[axis];
    }
    Exact sum = 0;
    double scale = std::sqrt(static_cast<double>(k)) * smallest_normal(result.dtype());
    for (Index i = 0; i < k; ++i) {
      const Exact term = exact_at(*originals[0], a_start + (one_.a.transposed ? i * m + row : row * k + i)) *
                         exact_at(*originals[1], b_start + (one_.b.transposed ? column * k + i : i * n + column));
      sum += term;
      scale += std::abs(term.real()) + std::abs(term.imag());
    }
    const bool overflows =
        result.dtype() == DType::kFloat16 && std::abs(sum) > 65504 && std::isinf(result.at(index).re);
    return scaled_error(exact_at(result, index), overflows ? sum.real() * HUGE_VAL : sum, scale);
  };
  const double epsilon = std::max(epsilon_of(result.dtype()), epsilon_of(DType::kFloat64));
  // A float16 result is summed in float32 and rounded once.
  const bool half = result.dtype() == DType::kFloat16;
  const double rounded = settings_.precision == Precision::kBf16 ? 0x1p-6 : settings_.reduced() || half ? 0x1p-8 : 0;
  return {worst_error(result.spec.stored(), 4 * static_cast<double>(k), workers, error_at),
          8 * (1 + std::sqrt(static_cast<double>(k))) * (half ? epsilon_of(DType::kFloat32) : epsilon) + rounded};
}

}  // namespace gpukit
