// A pass on the CPU.
#pragma once

#include "lib/expr/program.hpp"
#include "lib/system/threads.hpp"

namespace gpukit::expr {

using Buffers = std::vector<const std::byte*>;  // by Node::buffer

// Writes the pass's result or, if it sorts, its elements. Returns the faults.
unsigned evaluate(const Pass& pass, const Buffers& buffers, std::byte* out, const Workers& workers);

}  // namespace gpukit::expr
