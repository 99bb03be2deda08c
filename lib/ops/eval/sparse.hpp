// Sums and multiples of sparse matrices are worked out only where one of them has an entry.
#pragma once

#include "lib/ops/eval/formula.hpp"

namespace gpukit {

// Null unless the inputs are sparse matrices of one shape, and the formula is sure to give 0 where all of them are 0.
std::unique_ptr<Problem> evaluate_on_entries(const Formula& formula, const expr::Scope& scope, const Request& request,
                                             const Problem& dense);

}  // namespace gpukit
