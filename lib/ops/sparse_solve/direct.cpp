#include "lib/ops/sparse_solve/direct.hpp"

#include "lib/cuda/solver.hpp"

namespace gpukit {

template <class T>
Direct<T>::Direct(const Machine<T>& machine, const MatrixTraits& traits)
    : machine_(machine),
      traits_(traits),
      offsets_(machine.workspace().fetch(machine.matrix().offsets, machine.rows() + 1)),
      columns_(machine.workspace().fetch(machine.matrix().columns, machine.entries())),
      values_(machine.workspace().fetch(machine.matrix().values, machine.entries())),
      row_scales_(machine.rows(), 1),
      column_scales_(machine.rows(), 1) {}

// Ruiz's method: rows and columns alike are divided by the root of their largest entry, over and over. Powers of two
// change no digit, and a symmetric matrix stays so.
template <class T>
void Direct<T>::equilibrate() {
  scaled_ = values_;
  for (int sweep = 0, moved = 1; sweep < 12 && moved > 0; ++sweep) {
    std::vector<double> rows(traits_.rows);
    std::vector<double> columns(traits_.rows);
    const auto each = [&](const auto& use) {
      for (Index row = 0; row < traits_.rows; ++row) {
        for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k) use(scaled_[k], rows[row], columns[columns_[k]]);
      }
    };
    each([](T value, double& row, double& column) {
      const double size = magnitude(value);
      row = std::max(row, size);
      column = std::max(column, size);
    });
    moved = 0;
    for (Index i = 0; i < traits_.rows; ++i) {
      const auto factor = [](double size) { return size > 0 ? std::ldexp(1.0, -std::ilogb(size) / 2) : 1; };
      row_scales_[i] *= rows[i] = factor(rows[i]);
      column_scales_[i] *= columns[i] = traits_.hermitian ? rows[i] : factor(columns[i]);
      moved |= rows[i] != 1 || columns[i] != 1;
    }
    each([](T& value, double row, double column) { value = value * row * column; });
  }
}

template <class T>
bool Direct<T>::affordable(const Candidate& candidate) {
  if (candidate.dense || factorised_ == &candidate) return true;
  if (tried_sparse_ || machine_.entries() > INT32_MAX / 4) return false;
  if (!ordering_) ordering_ = order_for_factors(matrix(values_));
  // Both factors, with their indices and room to grow, must fit in the memory and in 32-bit counts.
  const double most_entries = std::min(4e8, static_cast<double>(host_memory_size()) / (8 * (sizeof(T) + 4)));
  return factors_fit(*ordering_, candidate.flops, most_entries, machine_.workspace().workers);
}

template <class T>
Apply<T> Direct<T>::factorise_densely() const {
  if constexpr (kWithCuda) {
    const Workspace& place = machine_.workspace();
    const Index n = traits_.rows;
    const auto dense = machine_.vectors(n);
    const auto values = place.constants(scaled_);
    place.zero(dense.get(), n * n * Index{sizeof(T)});
    machine_.run(Expand<T>{{}, {n, machine_.matrix().offsets, machine_.matrix().columns, values.get()}, dense.get()});
    const std::shared_ptr<Factoriser> solver = cuda::make_solver(floating_type(kIsComplex<T>, true), place);
    if (solver->lu({dense.get(), n, n, n})) {
      return [=, side = machine_.vectors(1)](std::vector<T>& x, bool adjoint) {
        place.put(side.get(), x.data(), n * Index{sizeof(T)});
        solver->solve_lu({dense.get(), n, n, n}, adjoint, {side.get(), n, 1, n});
        x = place.fetch(side.get(), n);
      };
    }
  }
  return {};
}

template <class T>
void Direct<T>::apply_inverse(std::vector<T>& x, bool adjoint) const {
  machine_.workspace().workers.check_cancelled();
  scale_by(x, adjoint ? column_scales_ : row_scales_);
  inverse_(x, adjoint);
  scale_by(x, adjoint ? row_scales_ : column_scales_);
}

// With residuals in extended precision, for as long as the corrections shrink. Returns the backward error of the scaled
// system.
template <class T>
double Direct<T>::refine(const std::vector<T>& b, std::vector<T>& x) const {
  using Wide = std::conditional_t<kIsComplex<T>, Complex<long double>, long double>;
  x.assign(b.size(), T{});
  double last = HUGE_VAL;
  for (int step = 0;; ++step) {
    std::vector<T> change(b.size());
    double residual = 0;
    double size = 0;
    for (Index row = 0; row < traits_.rows; ++row) {
      auto sum = convert<Wide>(b[row]);
      for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k)
        sum -= convert<Wide>(values_[k]) * convert<Wide>(x[columns_[k]]);
      change[row] = convert<T>(sum);
      residual = std::max(residual, magnitude(change[row]) * row_scales_[row]);
      size = std::max(size, magnitude(x[row]) / column_scales_[row]);
    }
    if (residual == 0) return 0;
    apply_inverse(change, false);
    if (!std::ranges::all_of(change, is_finite<T>)) return HUGE_VAL;
    double moved = 0;
    for (Index row = 0; row < traits_.rows; ++row)
      moved = std::max(moved, magnitude(change[row]) / column_scales_[row]);
    if (step == 10 || moved > last / 2 || moved <= 0x1p-53 * size) return residual / size;
    for (Index row = 0; row < traits_.rows; ++row) x[row] += change[row];
    last = moved;
  }
}

template <class T>
Sensitivity Direct<T>::judge(const std::vector<T>& x) const {
  std::vector<double> sums(x.size());
  for (size_t k = 0; k < values_.size(); ++k) sums[columns_[k]] += magnitude(values_[k]);
  std::vector<double> sizes(x.size());
  std::ranges::transform(x, sizes.begin(), magnitude<T>);
  const auto absolute_product = [this](const std::vector<double>& weights) {
    std::vector<double> product(weights.size());
    for (Index row = 0; row < traits_.rows; ++row) {
      for (Index k = offsets_[row]; k < offsets_[row + 1]; ++k)
        product[row] += magnitude(values_[k]) * weights[columns_[k]];
    }
    return product;
  };
  return sensitivity_of<T>([this](std::vector<T>& y, bool adjoint) { apply_inverse(y, adjoint); }, absolute_product,
                           sums, sizes);
}

template <class T>
typename Direct<T>::Solution Direct<T>::solve(const Candidate& candidate, const std::vector<T>& b) {
  if (factorised_ == &candidate) {
    refine(b, last_.x);
    last_.sensitivity = judge(last_.x);
    return last_;
  }
  if (scaled_.empty()) equilibrate();
  tried_sparse_ |= !candidate.dense;
  factorised_ = nullptr;
  // Each keeps less of the sparsity than the one before, and is safer.
  for (const Pivoting pivoting : {Pivoting::kNone, Pivoting::kPreferDiagonal, Pivoting::kPartial}) {
    if (pivoting != Pivoting::kPartial && (candidate.dense || !ordering_->suits_diagonal)) continue;
    if (pivoting == Pivoting::kNone && !(traits_.hermitian && traits_.positive)) continue;
    inverse_ = nullptr;
    inverse_ = candidate.dense ? factorise_densely() : factorise(matrix(scaled_), *ordering_, pivoting);
    last_ = {.factorisation = candidate.dense               ? "dense LU"
                              : pivoting == Pivoting::kNone ? "sparse Cholesky"
                                                            : "sparse LU"};
    if (inverse_ && refine(b, last_.x) < 1e-14) break;
  }
  if (!inverse_) return last_;
  factorised_ = &candidate;
  last_.sensitivity = judge(last_.x);
  return last_;
}

template class Direct<double>;
template class Direct<Complex<double>>;

}  // namespace gpukit
