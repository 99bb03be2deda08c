#pragma once

#include "kernels/common/dtype.hpp"

namespace gpukit {

// C = A B for a compressed-row A, an element at a time.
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

  GPUKIT_PORTABLE void operator()(Index i) const {
    const T* const column = b + i % n * column_step;
    T sum{};
    for (Index at = offsets[i / n]; at < offsets[i / n + 1]; ++at) sum += values[at] * column[columns[at] * row_step];
    c[i] = sum;
  }
};

}  // namespace gpukit
