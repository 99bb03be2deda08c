// Sparse matrices made from sparse matrices, on the host. Every result has sorted columns.
#pragma once

#include "kernels/sparse/matrix.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

template <class T>
SparseMatrix<T> view_of(const Array& matrix) {
  return {matrix.shape()[0], matrix.csr->offsets(), matrix.csr->columns(), matrix.data<T>()};
}

// Where the matrix has an entry among its stored values, or -1.
Index find_entry(const Array& matrix, Index row, Index column);

// Of any type. Unlike the others it takes a matrix on a card too, and leaves the result there. It still sorts on the
// host, since summing down columns on a GPU would not give the same bits on every run.
Array sparse_transpose(const Array& matrix, const Workspace& workspace);

// Conjugates in place, if the type is complex.
void conjugate_entries(Array& matrix);

// Of one floating type, summed in double precision.
Array sparse_product(const Array& a, const Array& b, const Workspace& host);

// How many multiplications that takes, which bounds the result's entries.
double product_terms(const Array& a, const Array& b);

// A matrix with an entry wherever any of these has one. Its values are not set.
Array merged_pattern(std::span<const Array* const> matrices, DType dtype, const Workspace& host);

// Copies a matrix's values to their places among the entries of `wider`, which has all of its entries and more.
// The other places of `values` are left as they are.
void spread_entries(const Array& matrix, const Csr& wider, std::byte* values, const Workers& workers);

}  // namespace gpukit
