// Which methods to try on a matrix, in which order, and why.
#pragma once

#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

struct MatrixTraits {
  Index rows = 0;
  Index entries = 0;
  bool hermitian = false;
  bool positive = false;  // the whole diagonal
  bool negative = false;
  bool zero_diagonal = false;
  double coupling = 0;  // the most that the rest of a row amounts to, over its diagonal
  double norm = 0;
};

// Where a factorisation may run.
struct Means {
  bool cpu;
  bool dense;
};

struct Candidate {
  Method method;
  Preconditioning preconditioning = Preconditioning::kNone;
  std::string_view reason;
  Index iterations = 0;  // its limit
  double flops = 0;      // the most that a sparse factorisation may cost; it is passed over if it would cost more
  bool dense = false;
};

std::vector<Candidate> candidates_for(const MatrixTraits& matrix, const SolveSettings& settings, Means means);

}  // namespace gpukit
