// Sparse factorisations on the CPU, by Eigen. All counts must fit in 32 bits.
#pragma once

#include "kernels/sparse/matrix.hpp"
#include "lib/algebra/condition.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

struct Ordering {
  // The columns of each row of a symmetric matrix, whose Cholesky factor tells what a factorisation costs.
  struct Pattern {
    std::vector<int> offsets;
    std::vector<int> columns;
  };
  std::vector<int> places;  // of rows and columns alike, to keep the factors of A + A' sparse
  // A + A' in that order; and unless the diagonal suits, one that fills as A'A does, which no choice of pivots exceeds.
  std::vector<Pattern> patterns;
  // The diagonal is full and the pattern mostly symmetric, so pivots may well stay on the diagonal.
  bool suits_diagonal = false;
};

template <class T>
Ordering order_for_factors(const SparseMatrix<T>& a);

// By one factor of the most favourable pattern. Counting stops at either limit.
bool factors_fit(const Ordering& ordering, double most_flops, double most_entries, const Workers& workers);

enum class Pivoting : std::uint8_t {
  kNone,  // Cholesky
  kPreferDiagonal,
  kPartial,  // with an order of the columns that suits any pivots
};

// The inverse; empty if a pivot is zero or, for Cholesky, not positive.
template <class T>
Apply<T> factorise(const SparseMatrix<T>& a, const Ordering& ordering, Pivoting pivoting);

}  // namespace gpukit
