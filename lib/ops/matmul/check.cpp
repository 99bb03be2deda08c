// An element is judged against its dot product, relative to the sum of the terms' magnitudes. Doing that for all would
// cost as much as the product, so each row of a large one is screened first: for a vector r of random signs, C r must
// equal A (B r). The rows that miss, and the one that comes nearest to missing, are then judged element by element.
#include <algorithm>

#include "kernels/gen/generators.hpp"
#include "lib/ops/matmul/matmul.hpp"
#include "lib/primitives/checksums.hpp"

namespace gpukit {
namespace {

// One matrix of a batch.
struct OperandView {
  const Array* array;
  Index start;
  Index rows;
  Index columns;
  bool transposed;  // it is stored column by column
  double unit = 1;

  [[nodiscard]] Exact at(Index row, Index column) const {
    return exact_at(*array, start + (transposed ? column * rows + row : row * columns + column));
  }
  [[nodiscard]] OperandView turned() const { return {array, start, columns, rows, !transposed, unit}; }

  [[nodiscard]] Checksums times(const Checksums& vector, const Workers& workers) const {
    const std::byte* const values = array->data() + start * size_of(array->dtype());
    return weighted_sums({values, array->dtype(), transposed ? 1 : rows, columns, transposed ? rows : 1, unit}, vector,
                         workers);
  }
};

class ProductCheck {
 public:
  ProductCheck(const OperandView& a, const OperandView& b, const OperandView& c, double tolerance,
               const Workers& workers)
      : a_(a), b_(b), c_(c), tolerance_(tolerance), workers_(workers) {}

  [[nodiscard]] double error() const {
    constexpr Index kWorthScreening = Index{1} << 16;
    if (c_.rows * c_.columns * a_.columns <= kWorthScreening || a_.columns <= 4)
      return worst_error(c_.rows * c_.columns, static_cast<double>(a_.columns), workers_,
                         [&](Index i) { return element_error(i / c_.columns, i % c_.columns); });
    Checksums signs{std::vector<Exact>(c_.columns), std::vector(c_.columns, 1.0)};
    for (Index j = 0; j < c_.columns; ++j)
      signs.values[j] = philox(static_cast<std::uint64_t>(j), 0).words[0] % 2 == 0 ? 1 : -1;
    Checksums inner = b_.times(signs, workers_);
    double worst = 0;
    if (!std::ranges::all_of(inner.squares, is_finite<double>)) {
      worst = leave_out_spoilt_columns(signs);
      inner = b_.times(signs, workers_);
    }
    const Checksums expected = a_.times(inner, workers_);
    const Checksums got = c_.times(signs, workers_);

    // Rounding errors add up as squares, so a row's come to about the tolerance times this scale, at the very most.
    std::vector<std::pair<double, Index>> misses;
    for (Index i = 0; i < c_.rows; ++i) {
      const double scale = std::sqrt(expected.squares[i] * static_cast<double>(a_.columns));
      const double miss =
          got.values[i] == expected.values[i] ? 0 : std::abs(got.values[i] - expected.values[i]) / scale;
      misses.emplace_back(std::isfinite(miss + scale) ? miss : HUGE_VAL, i);
    }
    std::ranges::sort(misses, std::greater());
    const double suspicious = tolerance_ / std::sqrt(static_cast<double>(std::min(a_.columns, c_.columns)));
    for (Index i = 0; i < c_.rows && worst <= tolerance_ && (i == 0 || misses[i].first > suspicious); ++i)
      worst = worse(worst, row_error(misses[i].second));
    return worst;
  }

 private:
  [[nodiscard]] double judge(Index i, Index j, Exact sum, double magnitudes) const {
    const DType dtype = c_.array->dtype();
    const bool overflows = dtype == DType::kFloat16 && std::abs(sum) > 65504 && std::isinf(c_.at(i, j).real());
    return scaled_error(c_.at(i, j), overflows ? sum.real() * HUGE_VAL : sum,
                        magnitudes + std::sqrt(static_cast<double>(a_.columns)) * smallest_normal(dtype));
  }

  [[nodiscard]] double element_error(Index i, Index j) const {
    Exact sum = 0;
    double magnitudes = 0;
    for (Index k = 0; k < a_.columns; ++k) {
      const Exact term = a_.at(i, k) * b_.at(k, j);
      sum += term;
      magnitudes += std::abs(term.real()) + std::abs(term.imag());
    }
    return judge(i, j, sum, magnitudes);
  }

  // One pass over B gives all of a row's dot products. The root of their terms' squares is at most the sum of their
  // magnitudes, so an element that passes by that needs no closer look.
  [[nodiscard]] double row_error(Index i) const {
    Checksums row;
    for (Index k = 0; k < a_.columns; ++k) {
      row.values.push_back(a_.at(i, k) * a_.unit);
      row.squares.push_back(std::max(std::norm(row.values.back()), 1e-300));
    }
    const Checksums sums = b_.turned().times(row, workers_);
    return worst_error(c_.columns, 16, workers_, [&](Index j) {
      const double error =
          judge(i, j, sums.values[j] / a_.unit / b_.unit, std::sqrt(sums.squares[j]) / a_.unit / b_.unit);
      return error <= tolerance_ && std::isnan(sums.squares[j]) == std::isnan(std::abs(c_.at(i, j)))
                 ? error
                 : element_error(i, j);
    });
  }

  // NaN or infinity in a column of B must spoil all of that column of C, and would spoil every checksum.
  double leave_out_spoilt_columns(Checksums& signs) const {
    const Checksums sums = b_.turned().times({std::vector<Exact>(b_.rows, 1), std::vector(b_.rows, 1.0)}, workers_);
    double worst = 0;
    for (Index j = 0; j < c_.columns; ++j) {
      if (std::isfinite(sums.squares[j])) continue;
      signs.values[j] = signs.squares[j] = 0;
      for (Index i = 0; i < c_.rows; ++i) worst = worse(worst, scaled_error(c_.at(i, j), NAN, 1));
    }
    return worst;
  }

  OperandView a_;
  OperandView b_;
  OperandView c_;
  double tolerance_;
  const Workers& workers_;
};

}  // namespace

Check MatmulProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index m = one_.m;
  const Index n = one_.n;
  const Index k = one_.k;
  const double epsilon = std::max(epsilon_of(result.dtype()), epsilon_of(DType::kFloat64));
  // A float16 result is summed in float32 and rounded once.
  const bool half = result.dtype() == DType::kFloat16;
  const double rounded = settings_.precision == Precision::kBf16 ? 0x1p-6 : settings_.reduced() || half ? 0x1p-8 : 0;
  const double tolerance =
      8 * (1 + std::sqrt(static_cast<double>(k))) * (half ? epsilon_of(DType::kFloat32) : epsilon) + rounded;
  const double a_unit = unit_for(*originals[0], workers);
  const double b_unit = unit_for(*originals[1], workers);
  const auto error_in = [&](Index product) {
    OperandView a{originals[0], 0, m, k, one_.a.transposed, a_unit};
    OperandView b{originals[1], 0, k, n, one_.b.transposed, b_unit};
    Index a_size = m * k;
    Index b_size = k * n;
    Index rest = product;
    for (size_t axis = batch_.size(); axis-- > 0; rest /= batch_[axis]) {
      if (a_batch_[axis] > 1) a.start += rest % batch_[axis] * a_size;
      if (b_batch_[axis] > 1) b.start += rest % batch_[axis] * b_size;
      a_size *= a_batch_[axis];
      b_size *= b_batch_[axis];
    }
    return ProductCheck(a, b, {&result, product * m * n, m, n, false, a_unit * b_unit}, tolerance, workers).error();
  };
  return {worst_error(element_count(batch_), static_cast<double>(m * n) * static_cast<double>(k), workers, error_in),
          tolerance};
}

}  // namespace gpukit
