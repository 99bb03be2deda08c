// Passes that inspect a system and judge a solution, whatever the method.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

// Inverts the diagonal for Jacobi's preconditioner, and finds out what kind of matrix this is.
template <class T>
struct Survey : MeasuringPass<6, true> {
  enum Result : std::uint8_t { kNorm, kNotFinite, kNotHermitian, kDiagonalNotPositive, kDiagonalZero, kEmptyRow };
  SparseMatrix<T> a;
  T* inverse_diagonal;
  bool jacobi;
  bool test_symmetry;

  GPUKIT_PORTABLE void operator()(Index row, double* found) const {
    T diagonal{};
    double size = 0;
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
      const T value = a.values[k];
      size += magnitude(value);
      if (a.columns[k] == row) diagonal = value;
      if (test_symmetry && magnitude(value - conjugate(entry(a.columns[k], row))) > 1e-12 * magnitude(value)) {
        found[kNotHermitian] = 1;
      }
    }
    const T one = make_number<T>(1);
    const T inverse = one / diagonal;
    inverse_diagonal[row] = jacobi && is_finite(inverse) ? inverse : one;
    found[kNorm] = larger(found[kNorm], size);
    if (!is_finite(size)) found[kNotFinite] = 1;
    if (real_part(diagonal) <= 0) found[kDiagonalNotPositive] = 1;
    if (!is_finite(inverse)) found[kDiagonalZero] = 1;
    if (size == 0) found[kEmptyRow] = larger(found[kEmptyRow], static_cast<double>(row + 1));
  }

  [[nodiscard]] GPUKIT_PORTABLE T entry(Index row, Index column) const {
    Index low = a.offsets[row];
    for (Index high = a.offsets[row + 1]; low < high;) {
      const Index middle = (low + high) / 2;
      if (a.columns[middle] == column) return a.values[middle];
      if (a.columns[middle] < column) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return {};
  }
};

// to = factor * from, where a missing `from` is all ones. Sums the squares of the result.
template <class T>
struct Rescale : MeasuringPass<1, false> {
  const T* from;
  T* to;
  double factor;
  bool round_to_single = false;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    T value = (from == nullptr ? make_number<T>(1) : from[i]) * factor;
    if (round_to_single) {
      // Volatile, because GCC 12's vectoriser drops a pair of conversions to float and back.
      const volatile auto re = static_cast<float>(real_part(value));
      const volatile auto im = static_cast<float>(imaginary_part(value));
      value = make_number<T>(re, im);
    }
    to[i] = value;
    sums[0] += squared_magnitude(value);
  }
};

// The largest distance of an element from `reference`; infinite if any is NaN.
template <class T>
struct Largest : MeasuringPass<1, true> {
  const T* values;
  double reference = 0;

  GPUKIT_PORTABLE void operator()(Index i, double* found) const {
    found[0] = is_finite(values[i]) ? larger(found[0], magnitude(values[i] - make_number<T>(reference))) : HUGE_VAL;
  }
};

// Follows r = A x, and makes it r = b - A x. Sums its squares.
template <class T>
struct Residual : MeasuringPass<1, false> {
  const T* b;
  T* r;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T value = b[i] - r[i];
    r[i] = value;
    sums[0] += squared_magnitude(value);
  }
};

}  // namespace gpukit
