#pragma once

#include "kernels/sparse/matrix.hpp"
#include "lib/cuda/sparse.hpp"

namespace gpukit::cuda {

// gpukit's own product for rows of any length. The matrix must outlive the result.
template <class T>
SparseProduct plan_balanced_product(const SparseMatrix<T>& matrix, Index entries, const Workspace& workspace) {
  const Index count = larger<Index>(1, divide_up(entries, Runs<T>::kEntries));
  const auto first_rows = workspace.scratch<std::int32_t>(count + 1);
  const auto carries = workspace.scratch<T>(count);
  launch_find_runs<T>(matrix, {count, first_rows.get(), carries.get()}, workspace.stream->handle());
  return [=, stream = workspace.stream](const void* x, void* y) {
    launch_balanced_product<T>(matrix, {count, first_rows.get(), carries.get()}, static_cast<const T*>(x),
                               static_cast<T*>(y), stream->handle());
  };
}

}  // namespace gpukit::cuda
