// Passes that inspect a system and judge a solution, whatever the method.
#pragma once

#include "kernels/sparse_solve/pass.hpp"

namespace gpukit {

template <class T>
struct LongestRow : MeasuringPass<1, true> {
  const Index* offsets;

  GPUKIT_PORTABLE void operator()(Index row, double* found) const {
    found[0] = larger(found[0], static_cast<double>(offsets[row + 1] - offsets[row]));
  }
};

// Such a row only fixes its own unknown. Many programs impose boundary values so, and leave its column as it was.
template <class T>
GPUKIT_PORTABLE bool is_identity_row(const SparseMatrix<T>& a, Index row) {
  for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
    if (a.columns[k] != row && magnitude(a.values[k]) > 0) return false;
  }
  return magnitude(a.entry(row, row)) > 0;
}

// The root of each row's largest magnitude, by which Survey tells rounding from asymmetry. Negative for an identity
// row.
template <class T>
struct RowScales : MeasuringPass<2, true> {
  enum Result : std::uint8_t { kZeroDiagonal, kEmptyRow };
  SparseMatrix<T> a;
  double* roots;

  GPUKIT_PORTABLE void operator()(Index row, double* found) const {
    double largest = 0;
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k)
      largest = larger<double>(largest, magnitude(a.values[k]));
    roots[row] = is_identity_row(a, row) ? -std::sqrt(largest) : std::sqrt(largest);
    if (magnitude(a.entry(row, row)) == 0) found[kZeroDiagonal] = 1;
    if (largest == 0) found[kEmptyRow] = 1;
  }
};

// Solves the identity rows. An iteration that starts so never disturbs them, and sees only the rest of the matrix.
template <class T>
struct MeetIdentityRows : PlainPass {
  SparseMatrix<T> a;
  const T* b;
  T* x;

  GPUKIT_PORTABLE void operator()(Index row, double* /*sums*/) const {
    if (is_identity_row(a, row)) x[row] = b[row] / a.entry(row, row);
  }
};

// Finds out what kind of matrix this is.
template <class T>
struct Survey : MeasuringPass<10, true> {
  enum Result : std::uint8_t {
    kNorm,
    kNotFinite,
    kNotHermitian,
    kNotSymmetric,
    kOneSided,
    kNotPositive,
    kNotNegative,
    kCoupling,
    kLower,
    kUpper
  };
  SparseMatrix<T> a;
  const double* roots;  // from RowScales
  double rounding;      // how far mirrored entries may differ, relative to their rows
  double* sizes;        // of the rows, as sums of magnitudes

  GPUKIT_PORTABLE void operator()(Index row, double* found) const {
    constexpr Index kMostLooks = 1024;  // symmetry only steers the choice, and short rows vouch for a long one
    T diagonal{};
    double size = 0;
    for (Index first = a.offsets[row], k = first; k < a.offsets[row + 1]; ++k) {
      const T value = a.values[k];
      const Index column = a.columns[k];
      size += magnitude(value);
      if (column == row) diagonal = value;
      if (column < row && magnitude(value) > 0) found[kLower] = 1;
      if (column > row && magnitude(value) > 0) found[kUpper] = 1;
      if (column != row && roots[column] < 0) {
        if (magnitude(value) > 0) found[kOneSided] = 1;
      } else if (found[kNotHermitian] * found[kNotSymmetric] == 0 && k - first < kMostLooks &&
                 (column == row || roots[row] >= 0)) {
        const T mirrored = column == row ? value : a.entry(column, row);
        const double allowed = rounding * std::fabs(roots[row] * roots[column]);
        if (magnitude(value - conjugate(mirrored)) > allowed) found[kNotHermitian] = 1;
        if (magnitude(value - mirrored) > allowed) found[kNotSymmetric] = 1;
      }
    }
    sizes[row] = size;
    found[kNorm] = larger(found[kNorm], size);
    if (!is_finite(size)) found[kNotFinite] = 1;
    if (real_part(diagonal) <= 0) found[kNotPositive] = 1;
    if (real_part(diagonal) >= 0) found[kNotNegative] = 1;
    if (size > 0) found[kCoupling] = larger(found[kCoupling], size / magnitude(diagonal) - 1);
  }
};

enum class Weighting : std::uint8_t {
  kNone,
  kJacobi,
  kPositiveJacobi,
  kSmoothing,  // by the whole row's size, so that it converges on every definite matrix
};

// A diagonal stand-in for the inverse. A row with a zero on the diagonal goes by its size.
template <class T>
struct InvertDiagonal : PlainPass {
  SparseMatrix<T> a;
  Weighting weighting;
  T* weights;

  GPUKIT_PORTABLE void operator()(Index row, double* /*sums*/) const {
    const T diagonal = a.entry(row, row);
    const bool usable = is_finite(1 / magnitude(diagonal));
    double size = 0;
    for (Index k = a.offsets[row]; k < a.offsets[row + 1] && (!usable || weighting == Weighting::kSmoothing); ++k)
      size += magnitude(a.values[k]);
    const T phase = usable && weighting != Weighting::kPositiveJacobi ? conjugate(diagonal) * (1 / magnitude(diagonal))
                                                                      : make_number<T>(1);
    const double divisor = !usable                              ? size
                           : weighting == Weighting::kSmoothing ? larger<double>(magnitude(diagonal), size / 1.7)
                                                                : magnitude(diagonal);
    weights[row] = weighting == Weighting::kNone ? make_number<T>(1) : divisor > 0 ? phase * (1 / divisor) : T{};
  }
};

// to = weights * from, or to += that.
template <class T>
struct Weigh : PlainPass {
  const T* weights;  // null for ones
  const T* from;
  T* to;
  bool adds = false;

  GPUKIT_PORTABLE void operator()(Index i, double* /*sums*/) const {
    const T value = weights != nullptr ? weights[i] * from[i] : from[i];
    to[i] = adds ? to[i] + value : value;
  }
};

// to = factor * from, where a missing `from` is all ones. Sums the squares of the result.
template <class T>
struct Rescale : MeasuringPass<1, false> {
  const T* from;
  T* to;
  double factor;
  bool round_to_single = false;
  Index from_step = 1;
  Index to_step = 1;

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    T value = (from == nullptr ? make_number<T>(1) : from[i * from_step]) * factor;
    if (round_to_single) {
      // Volatile, because GCC 12's vectoriser drops a pair of conversions to float and back.
      const volatile auto re = static_cast<float>(real_part(value));
      const volatile auto im = static_cast<float>(imaginary_part(value));
      value = make_number<T>(re, im);
    }
    to[i * to_step] = value;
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

// Follows r = A x, and makes it r = b - A x. Sums its squares, and those of r and b with each row scaled by its size.
template <class T>
struct Residual : MeasuringPass<3, false> {
  const T* b;
  const double* sizes;
  double norm;
  T* r;
  double negligible = 0;  // a row's residual counts as zero up to so much of the row's size

  GPUKIT_PORTABLE void operator()(Index i, double* sums) const {
    const T difference = b[i] - r[i];
    const T value = negligible > 0 && magnitude(difference) <= negligible * sizes[i] ? T{} : difference;
    const double weight = smaller(norm / sizes[i], 1e100);
    sums[0] += squared_magnitude(value);
    sums[1] += squared_magnitude(value * weight);
    sums[2] += squared_magnitude(b[i] * weight);
    r[i] = value;
  }
};

// The entries of a matrix into a column-major one of zeros.
template <class T>
struct Expand : PlainPass {
  SparseMatrix<T> a;
  T* dense;

  GPUKIT_PORTABLE void operator()(Index row, double* /*sums*/) const {
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) dense[a.columns[k] * a.rows + row] = a.values[k];
  }
};

// For a product that nothing follows.
template <class T>
struct Nothing : PlainPass {
  GPUKIT_PORTABLE void operator()(Index /*i*/, double* /*sums*/) const {}
};

}  // namespace gpukit
