#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit {

// Replaces each value by the sum of those before it, and returns the sum of all. Waits.
Index exclusive_scan(Index* values, Index count, const Workspace& workspace);

}  // namespace gpukit
