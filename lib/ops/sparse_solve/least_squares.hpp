// Tall systems: the x that makes |b - A x| least.
#pragma once

#include "lib/ops/sparse_solve/sparse_solve.hpp"

namespace gpukit {

// On the CPU.
void solve_least_squares(const SolveProblem& problem, const Run& run);

}  // namespace gpukit
