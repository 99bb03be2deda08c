// The host's side of kernels/convolve/segments.hpp.
#pragma once

#include "lib/image/correlation/correlation.hpp"

namespace gpukit {

// Empty if the kernel takes this stencil, with a result of this type.
std::string segments_refusal(const Stencil& stencil, DType result);

Cost segments_cost(const Stencil& stencil);
Filtering plan_segments(const Stencil& stencil, const std::vector<double>& weights, const Workspace& workspace);

}  // namespace gpukit
