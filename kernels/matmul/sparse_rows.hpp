#pragma once

#include "kernels/cast/convert.hpp"

namespace gpukit {

// C = A B for a compressed-row A, an element at a time and summed in double precision.
template <class T>
struct SparseRowProduct {
  const Index* offsets;
  const std::int32_t* columns;
  const T* values;
  const T* b;
  T* c;
  Index n;
  Index row_step;  // in B
  Index column_step;
  Index c_row_step;
  Index c_column_step;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const T* const column = b + i % n * column_step;
    using Sum = std::conditional_t<kIsComplex<T>, Complex<double>, double>;
    Sum sum{};
    for (Index at = offsets[i / n]; at < offsets[i / n + 1]; ++at)
      sum += convert<Sum>(values[at]) * convert<Sum>(column[columns[at] * row_step]);
    c[i / n * c_row_step + i % n * c_column_step] = convert<T>(sum);
  }
};

}  // namespace gpukit
