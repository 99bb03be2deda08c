// An expression over arrays that are larger than memory runs one pass at a time, each in tiles or as a fold.
#pragma once

#include "lib/ops/eval/evaluation.hpp"

namespace gpukit {

// A pass that sorts, multiplies or looks for a position can be cut only along the axes that it keeps.
std::vector<Subproblem> one_problem_a_pass(const expr::Program& program, const std::vector<Spec>& inputs,
                                           KernelStore& store);

}  // namespace gpukit
