#pragma once

#include "lib/core/workspace.hpp"

namespace gpukit {

enum class Direction : std::uint8_t { kToDevice, kToHost, kWithinDevice, kBothWays };

// In GB/s. A copy within the device counts its bytes twice, read and written; both ways at once, their sum.
struct Rate {
  double median;
  double lowest;
  double highest;
};

// Times batches of queued copies on the device's clock, and then checks the data that arrived.
Rate measure_copies(Direction direction, bool pinned, Index bytes, const Workspace& workspace);

}  // namespace gpukit
