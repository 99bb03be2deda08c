// A Program as CUDA source. Nothing in it is the user's text, and it holds no extent, so one source serves many shapes.
#pragma once

#include "lib/expr/program.hpp"

namespace gpukit::expr {

constexpr int kKernelThreads = 256;

// Pass p has the kernel pass<p>(Pass<p>, Target, Index count) or, if it accumulates, pass<p>(Pass<p>, Target, Deal) and
// finish<p>(Target, Deal). Those types are in kernels/expr/passes.cuh.
std::string emit(const Program& program);

// How a pass's threads take its elements.
struct Tiling {
  Index width = 1;  // neighbours at once
  Index depth = 1;  // such groups
};
Tiling tiling_of(const Pass& pass);

// The members of Pass<p>, given the addresses of the buffers.
std::vector<Index> pass_argument(const Pass& pass, const std::vector<const std::byte*>& buffers);

}  // namespace gpukit::expr
