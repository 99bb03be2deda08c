// The structure of a sparse matrix on the host.
#pragma once

#include "lib/core/array.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// Stored zeros count as no entry, except in the lengths of rows.
struct Sparsity {
  bool symmetric = false;  // these four are exact, and false unless the matrix is square
  bool skew_symmetric = false;
  bool hermitian = false;
  bool symmetric_pattern = false;
  Index zero_diagonal = 0;  // the diagonal's entries, by the sign of their real parts
  Index positive_diagonal = 0;
  Index negative_diagonal = 0;
  Index shortest_row = 0;
  Index longest_row = 0;
  Index empty_rows = 0;
  Index bandwidth = 0;  // the greatest distance of an entry from the diagonal
};

Sparsity sparsity_of(const Array& matrix, const Workers& workers);

}  // namespace gpukit
