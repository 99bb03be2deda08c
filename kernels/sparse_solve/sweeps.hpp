// ILU(0) and its two substitutions. Each is a sweep: a function of one row that needs it done for all the rows that the
// row's entries left of the diagonal name, or those right of it.
#pragma once

#include "kernels/sparse/matrix.hpp"

namespace gpukit {

// The diagonal is kept apart, inverted, so that a row need not have one.
template <class T>
struct Eliminate {
  SparseMatrix<T> a;
  T* factors;  // A's values, at first
  T* pivots;

  GPUKIT_PORTABLE void operator()(Index row) const {
    const Index end = a.offsets[row + 1];
    double size = 0;
    for (Index k = a.offsets[row]; k < end; ++k) size = larger<double>(size, magnitude(a.values[k]));
    T pivot = a.entry(row, row);
    for (Index k = a.offsets[row]; k < end && a.columns[k] < row; ++k) {
      const Index above = a.columns[k];
      const T multiple = factors[k] = factors[k] * pivots[above];
      // The two rows are merged by leaps, since either may be very long.
      const Index above_end = a.offsets[above + 1];
      Index theirs = a.seek(a.offsets[above], above_end, above + 1);
      if (const Index at = a.seek(theirs, above_end, row); at < above_end && a.columns[at] == row)
        pivot -= multiple * factors[at];
      for (Index ours = k + 1; ours < end && theirs < above_end;) {
        if (a.columns[ours] < a.columns[theirs]) {
          ours = a.seek(ours + 1, end, a.columns[theirs]);
        } else if (a.columns[ours] > a.columns[theirs]) {
          theirs = a.seek(theirs + 1, above_end, a.columns[ours]);
        } else {
          factors[ours++] -= multiple * factors[theirs++];
        }
      }
    }
    pivots[row] = make_number<T>(1) / (magnitude(pivot) > 1e-10 * size ? pivot : make_number<T>(size));
  }
};

template <class T>
struct Substitute {
  SparseMatrix<T> factors;
  const T* pivots;  // null for L, whose diagonal is ones
  const T* in;
  T* out;

  GPUKIT_PORTABLE void operator()(Index row) const {
    T sum = in[row];
    for (Index k = factors.offsets[row]; k < factors.offsets[row + 1]; ++k) {
      const Index column = factors.columns[k];
      if (pivots == nullptr ? column < row : column > row) sum -= factors.values[k] * out[column];
    }
    out[row] = pivots == nullptr ? sum : sum * pivots[row];
  }
};

// The length of the longest chain of rows that a row waits for.
template <class T>
struct FindDepth {
  SparseMatrix<T> a;
  bool downwards;
  std::int32_t* depths;

  GPUKIT_PORTABLE void operator()(Index row) const {
    std::int32_t depth = 0;
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k) {
      if (downwards ? a.columns[k] < row : a.columns[k] > row) depth = larger(depth, depths[a.columns[k]] + 1);
    }
    depths[row] = depth;
  }
};

struct Sweep {
  Index rows;
  const Index* offsets;
  const std::int32_t* columns;
  bool downwards;
  const std::int32_t* order;  // in which every row comes after those that it needs; null for the rows' own
  int* done;                  // scratch: one more than there are rows
};

template <class Function>
void launch_sweep(const Sweep& sweep, const Function& function, StreamHandle stream);

}  // namespace gpukit
