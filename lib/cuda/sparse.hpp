#pragma once

#include <functional>

#include "lib/device/workspace.hpp"

namespace gpukit::cuda {

// Enqueues y = A x.
using SparseProduct = std::function<void(const void* x, void* y)>;

// Opens cuSPARSE and gives the stream its handle, so that the first timed call does neither.
void start_sparse(Stream& stream);

// For a float64 or complex128 matrix of fewer than 2^31 entries, which must outlive the result.
SparseProduct plan_sparse_product(const Array& matrix, const Workspace& workspace);

// C = A B, where B has n columns once transposed. Any floating type, and at least one entry. Waits.
void multiply_sparse(const Array& a, const void* b, Index n, bool b_transposed, void* c, bool c_transposed,
                     const Workspace& workspace);

}  // namespace gpukit::cuda
