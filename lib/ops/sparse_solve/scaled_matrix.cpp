#include "lib/ops/sparse_solve/scaled_matrix.hpp"

namespace gpukit {
namespace {

constexpr Index kRowsPerTask = 4096;

// Within a factor of 1.5 of the magnitude, and far quicker for complex numbers.
template <class T>
double rough_size(T value) {
  return std::max(std::fabs(real_part(value)), std::fabs(imaginary_part(value)));
}

}  // namespace

template <class T>
ScaledMatrix<T>::ScaledMatrix(const Machine<T>& machine, const MatrixTraits& traits)
    : workers_(machine.workspace().workers),
      a_(machine.matrix()),
      row_scales_(machine.rows(), 1),
      column_scales_(machine.rows(), 1) {
  if (const Workspace& place = machine.workspace(); place.card != nullptr) {
    copy_.offsets = place.fetch(a_.offsets, a_.rows + 1);
    copy_.columns = place.fetch(a_.columns, machine.entries());
    copy_.values = place.fetch(a_.values, machine.entries());
    a_ = copy_.view();
  }
  const bool symmetric = traits.symmetry() != Symmetry::kNone;
  find_scales(symmetric);

  std::vector<T> known_by(a_.rows);  // the scaled diagonal entry of each identity row
  for (Index row = 0; row < a_.rows && symmetric && traits.one_sided_rows; ++row) {
    if (is_identity_row(a_, row)) known_by[row] = a_.entry(row, row) * row_scales_[row] * column_scales_[row];
  }
  scaled_.columns.reserve(machine.entries());
  scaled_.values.reserve(machine.entries());
  for (Index row = 0; row < a_.rows; scaled_.end_row(), ++row) {
    for (Index k = a_.offsets[row]; k < a_.offsets[row + 1]; ++k) {
      const Index column = a_.columns[k];
      const T value = a_.values[k] * row_scales_[row] * column_scales_[column];
      if (rough_size(value) == 0) continue;
      if (traits.one_sided_rows && column != row && rough_size(known_by[column]) > 0) {
        taken_out_.push_back({row, column, value / known_by[column]});
      } else {
        scaled_.add(column, value);
      }
    }
  }
}

// Ruiz's method: rows and columns alike are divided by the root of their largest entry, over and over. Powers of two
// change no digit, and a symmetric matrix stays so.
template <class T>
void ScaledMatrix<T>::find_scales(bool symmetric) {
  for (int sweep = 0, moved = 1; sweep < 12 && moved > 0; ++sweep) {
    std::vector<double> rows(a_.rows);
    std::vector<double> columns(symmetric ? 0 : a_.rows);
    workers_.for_ranges(a_.rows, symmetric ? kRowsPerTask : a_.rows, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        double largest = 0;
        for (Index k = a_.offsets[row]; k < a_.offsets[row + 1]; ++k) {
          const double size = rough_size(a_.values[k]) * row_scales_[row] * column_scales_[a_.columns[k]];
          largest = std::max(largest, size);
          if (!symmetric) columns[a_.columns[k]] = std::max(columns[a_.columns[k]], size);
        }
        rows[row] = largest;
      }
    });
    moved = 0;
    for (Index i = 0; i < a_.rows; ++i) {
      const auto factor = [](double size) { return size > 0 ? std::ldexp(1.0, -std::ilogb(size) / 2) : 1; };
      const double of_row = factor(rows[i]);
      const double of_column = symmetric ? of_row : factor(columns[i]);
      row_scales_[i] *= of_row;
      column_scales_[i] *= of_column;
      moved |= of_row != 1 || of_column != 1;
    }
  }
}

// A zero on the diagonal, as in a saddle point's block of constraints, takes the opposite sign of the rest.
template <class T>
HostMatrix<T> shifted(const SparseMatrix<T>& a, double shift) {
  double trace = 0;
  for (Index row = 0; row < a.rows; ++row) trace += real_part(a.entry(row, row));
  HostMatrix<T> result;
  for (Index row = 0; row < a.rows; result.end_row(), ++row) {
    const T diagonal = a.entry(row, row);
    const bool empty = a.offsets[row] == a.offsets[row + 1];
    const double direction = real_part(diagonal) != 0 ? real_part(diagonal) : empty ? trace : -trace;
    Index k = a.offsets[row];
    for (; k < a.offsets[row + 1] && a.columns[k] < row; ++k) result.add(a.columns[k], a.values[k]);
    result.add(row, diagonal + make_number<T>(std::copysign(shift, direction)));
    for (; k < a.offsets[row + 1]; ++k) {
      if (a.columns[k] > row) result.add(a.columns[k], a.values[k]);
    }
  }
  return result;
}

template <class T>
Apply<T> ScaledMatrix<T>::unscaled(Apply<T> inverse) const {
  if (!inverse) return {};
  return [this, inverse = std::move(inverse)](std::vector<T>& x, bool adjoint) {
    workers_.check_cancelled();
    scale_by(x, adjoint ? column_scales_ : row_scales_);
    if (!adjoint) {
      for (const Entry& entry : taken_out_) x[entry.row] -= entry.value * x[entry.column];
    }
    inverse(x, adjoint);
    if (adjoint) {
      for (const Entry& entry : taken_out_) x[entry.column] -= conjugate(entry.value) * x[entry.row];
    }
    scale_by(x, adjoint ? row_scales_ : column_scales_);
  };
}

template <class T>
double ScaledMatrix<T>::refine(const Apply<T>& inverse, const std::vector<T>& b, std::vector<T>& x) const {
  using Wide = std::conditional_t<kIsComplex<T>, Complex<long double>, long double>;
  x.assign(b.size(), T{});
  double last = HUGE_VAL;
  for (int step = 0;; ++step) {
    std::vector<T> change = b;
    workers_.for_ranges(step == 0 ? 0 : a_.rows, kRowsPerTask, [&](Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        auto sum = convert<Wide>(b[row]);
        for (Index k = a_.offsets[row]; k < a_.offsets[row + 1]; ++k)
          sum -= convert<Wide>(a_.values[k]) * convert<Wide>(x[a_.columns[k]]);
        change[row] = convert<T>(sum);
      }
    });
    double residual = 0;
    double size = 0;
    for (Index row = 0; row < a_.rows; ++row) {
      residual = std::max(residual, rough_size(change[row]) * row_scales_[row]);
      size = std::max(size, rough_size(x[row]) / column_scales_[row]);
    }
    if (residual == 0) return 0;
    inverse(change, false);
    if (!std::ranges::all_of(change, is_finite<T>)) return HUGE_VAL;
    double moved = 0;
    for (Index row = 0; row < a_.rows; ++row) moved = std::max(moved, rough_size(change[row]) / column_scales_[row]);
    if (step == 10 || moved > last / 2 || moved <= 0x1p-53 * size) return residual / size;
    for (Index row = 0; row < a_.rows; ++row) x[row] += change[row];
    last = moved;
  }
}

template <class T>
Sensitivity ScaledMatrix<T>::judge(const Apply<T>& inverse, const std::vector<T>& x) const {
  std::vector<double> sums(x.size());
  for (Index k = 0; k < a_.offsets[a_.rows]; ++k) sums[a_.columns[k]] += magnitude(a_.values[k]);
  std::vector<double> sizes(x.size());
  std::ranges::transform(x, sizes.begin(), magnitude<T>);
  const auto absolute_product = [this](const std::vector<double>& weights) {
    std::vector<double> product(weights.size());
    for (Index row = 0; row < a_.rows; ++row) {
      for (Index k = a_.offsets[row]; k < a_.offsets[row + 1]; ++k)
        product[row] += magnitude(a_.values[k]) * weights[a_.columns[k]];
    }
    return product;
  };
  return sensitivity_of<T>(inverse, absolute_product, sums, sizes);
}

template HostMatrix<double> shifted(const SparseMatrix<double>&, double);
template HostMatrix<Complex<double>> shifted(const SparseMatrix<Complex<double>>&, double);
template class ScaledMatrix<double>;
template class ScaledMatrix<Complex<double>>;

}  // namespace gpukit
