#pragma once

#include "kernels/slice/copy.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

// Copies elements of `size` bytes, in the workspace's place. Strides are in elements, and lists in that place too.
void copy_strided(const std::byte* from, std::byte* to, Index size, const std::vector<StridedCopy::Axis>& axes,
                  const Workspace& workspace);

}  // namespace gpukit
