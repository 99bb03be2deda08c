// The passes over matrices that surround a factorisation, each a function of one index.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

template <class T>
struct Strided {
  const T* data;
  Index rows;
  Index columns;
  Index row_step;
  Index column_step;

  [[nodiscard]] GPUKIT_PORTABLE T at(Index row, Index column) const {
    return data[row * row_step + column * column_step];
  }
  [[nodiscard]] Strided transposed() const { return {data, columns, rows, column_step, row_step}; }
};

// A column's norms. The sum is not finite if a value is not.
struct Norms {
  double largest = 0;
  double sum = 0;
  double length = 0;
};

// Of each stretch of each column, after its rows have been weighted.
template <class T>
struct MeasureColumns {
  static constexpr Index kStretch = 512;
  Strided<T> matrix;
  const double* weights;
  Norms* out;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index first = i / matrix.columns * kStretch;
    const Index column = i % matrix.columns;
    Norms norms;
    double squares = 0;  // relative to the largest so far, so that they stay in range
    for (Index row = first; row < smaller(first + kStretch, matrix.rows); ++row) {
      const double size = magnitude(matrix.at(row, column)) * (weights != nullptr ? weights[row] : 1);
      const double ratio = size == 0 ? 0 : smaller(size, norms.largest) / larger(size, norms.largest);
      squares = size > norms.largest ? squares * ratio * ratio + 1 : squares + ratio * ratio;
      norms.largest = larger(norms.largest, size);
      norms.sum += size;
    }
    norms.length = norms.largest * std::sqrt(squares);
    out[i] = norms;
  }
};

// A column-major copy with `rows` rows; any further ones are zero.
template <class T>
struct Arrange {
  Strided<T> from;
  T* to;
  Index rows;
  const double* row_scales = nullptr;

  bool conjugated = false;
  bool upper_triangle = false;
  const T* minus = nullptr;  // laid out as the copy is

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index row = i % rows;
    const Index column = i / rows;
    T value{};
    if (row < from.rows && (row <= column || !upper_triangle)) {
      value = from.at(row, column) * (row_scales != nullptr ? row_scales[row] : 1);
    }
    if (minus != nullptr) value -= minus[i];
    to[i] = conjugated ? conjugate(value) : value;
  }
};

// An index is a share of a row. Most matrices differ from their adjoint at the first look.
template <class T>
struct FindAsymmetry {
  Strided<T> matrix;
  Index stretches;
  int* differs;  // for each index

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index row = i % matrix.rows;
    bool same = true;
    for (Index column = i / matrix.rows; column <= row && same; column += stretches)
      same = magnitude(matrix.at(row, column) - conjugate(matrix.at(column, row))) == 0;
    differs[i] = same ? 0 : 1;
  }
};

}  // namespace gpukit
