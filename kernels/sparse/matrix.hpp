#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

// Compressed rows, each with sorted columns.
template <class T>
struct SparseMatrix {
  Index rows;
  const Index* offsets;
  const std::int32_t* columns;
  const T* values;

  // The first entry from `low` to `high`, within one row, that is not left of the column; or `high`.
  [[nodiscard]] GPUKIT_PORTABLE Index seek(Index low, Index high, Index column) const {
    while (low < high) {
      const Index middle = (low + high) / 2;
      if (columns[middle] < column) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    return low;
  }

  [[nodiscard]] GPUKIT_PORTABLE T entry(Index row, Index column) const {
    const Index at = seek(offsets[row], offsets[row + 1], column);
    return at < offsets[row + 1] && columns[at] == column ? values[at] : T{};
  }
};

// A product cut into runs of equally many entries, wherever the rows end.
template <class T>
struct Runs {
  static constexpr int kEntries = 2048;
  Index count;
  std::int32_t* first_rows;  // count + 1 of them: the row in which each run begins
  T* carries;                // what each adds to a row that goes on in the next
};

template <class T>
void launch_find_runs(const SparseMatrix<T>& matrix, const Runs<T>& runs, StreamHandle stream);

// y = matrix * x.
template <class T>
void launch_balanced_product(const SparseMatrix<T>& matrix, const Runs<T>& runs, const T* x, T* y, StreamHandle stream);

}  // namespace gpukit
