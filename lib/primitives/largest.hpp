#pragma once

#include "kernels/common/element.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

// The largest finite magnitude among values in the workspace's place. Waits.
double largest_magnitude(Elements values, Index count, const Workspace& workspace);

}  // namespace gpukit
