#pragma once

#include "kernels/common/element.hpp"

namespace gpukit {

// The largest finite magnitude in each of many interleaved combs: `teeth` values, `step` apart.
struct LargestOfComb {
  Elements values;
  Index count;
  Index step;
  Index teeth;
  double* out;

  GPUKIT_PORTABLE void operator()(Index comb) const {
    const Index first = comb / step * step * teeth + comb % step;
    double most = 0;
    for (Index i = first; i < smaller(first + step * teeth, count); i += step) {
      const double size = std::fabs(values[i]);
      most = std::isfinite(size) ? larger(most, size) : most;
    }
    out[comb] = most;
  }
};

}  // namespace gpukit
