#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// The least even length from `least` on with no prime factor above 5. Transforms are fastest at these.
constexpr Index smooth_length(Index least) {
  Index best = INT64_MAX;
  for (Index fives = 1; fives < 2 * least; fives *= 5) {
    for (Index odd = fives; odd < 2 * least; odd *= 3) {
      Index length = 2 * odd;
      while (length < least) length *= 2;
      best = smaller(best, length);
    }
  }
  return best;
}

}  // namespace gpukit
