// How much really happens at once on separate streams.
#pragma once

#include "lib/inspect/bandwidth.hpp"

namespace gpukit {

// One one-thread kernel on each stream. Returns the most that ran at one moment, by their own clock readings.
Index count_overlapping_kernels(Index streams, const Workspace& workspace);

// In seconds: a pinned copy, a kernel of about as long, and the two on separate streams.
struct Overlap {
  double copy;
  double kernel;
  double together;

  // The share of the shorter that the longer hides.
  [[nodiscard]] double hidden() const {
    return std::clamp((copy + kernel - together) / std::min(copy, kernel), 0.0, 1.0);
  }
};

Overlap measure_overlap(Direction direction, Index bytes, const Workspace& workspace);

}  // namespace gpukit
