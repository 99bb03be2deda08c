// A pass on the CPU.
#pragma once

#include "lib/core/threads.hpp"
#include "lib/expr/program.hpp"

namespace gpukit::expr {

using Buffers = std::vector<const std::byte*>;  // by Node::buffer

// Writes the pass's result or, if it sorts, its elements. Returns the faults.
unsigned evaluate(const Pass& pass, const Buffers& buffers, std::byte* out, const Workers& workers);

}  // namespace gpukit::expr
