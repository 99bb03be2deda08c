#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// One level of a prefix sum, a stretch an index. Without `starts` it only totals the stretch.
struct ScanStretch {
  Index* values;
  Index count;
  Index length;
  Index* totals;
  const Index* starts;

  GPUKIT_PORTABLE void operator()(Index stretch) const {
    Index sum = starts != nullptr ? starts[stretch] : 0;
    for (Index i = stretch * length; i < smaller((stretch + 1) * length, count); ++i) {
      const Index value = values[i];
      if (starts != nullptr) values[i] = sum;
      sum += value;
    }
    if (starts == nullptr) totals[stretch] = sum;
  }
};

}  // namespace gpukit
