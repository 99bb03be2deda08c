// Nested dissection: a few unknowns that cut the matrix's graph in two are put last, so that eliminating either half
// fills nothing in the other, and the halves are cut in turn. The order does not depend on the number of threads.
#pragma once

#include <vector>

#include "lib/system/threads.hpp"

namespace gpukit {

// The positions of a square matrix's entries, as compressed rows with sorted columns. Fewer than 2^30 entries.
struct SparsePattern {
  Index rows;
  const Index* offsets;
  const std::int32_t* columns;
};

// How many neighbouring unknowns belong to one node of a mesh, as a point's three displacements do. 1 if none do.
int unknowns_per_node(const SparsePattern& pattern);

// The place of each row and column in an order that keeps the factors of A + A' sparse.
std::vector<int> dissection_order(const SparsePattern& pattern, const Workers& workers);

}  // namespace gpukit
