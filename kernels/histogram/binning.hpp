#pragma once

#include "kernels/common/element.hpp"

namespace gpukit {

// Bins of nearly equal width. Bin i holds edges[i] <= value < edges[i + 1], and the last its upper edge too.
struct Binning {
  const double* edges;  // bins + 1 of them, where the code runs
  int bins;
  double lowest;
  double highest;
  double bins_a_unit;

  // -1 for a value outside, and for NaN. The guess may be off by rounding, so the edges have the last word.
  [[nodiscard]] GPUKIT_PORTABLE int bin_of(double value) const {
    if (!(value >= lowest && value <= highest)) return -1;
    int bin = static_cast<int>(smaller((value / 2 - lowest / 2) * 2 * bins_a_unit, bins - 1.0));
    while (value < edges[bin]) --bin;
    while (bin + 1 < bins && value >= edges[bin + 1]) ++bin;
    return bin;
  }
};

// The least and the greatest finite value in each of `combs` interleaved sets. `out` takes them in pairs.
struct RangeOfComb {
  Elements values;
  Index count;
  Index combs;
  Index run;  // neighbouring values that belong to one comb: 1 suits a card, and many a CPU
  double* out;

  GPUKIT_PORTABLE void operator()(Index comb) const {
    double lowest = HUGE_VAL;
    double highest = -HUGE_VAL;
    for (Index first = comb * run; first < count; first += combs * run) {
      for (Index i = first; i < smaller(first + run, count); ++i) {
        const double value = values[i];
        lowest = std::isfinite(value) ? smaller(lowest, value) : lowest;
        highest = std::isfinite(value) ? larger(highest, value) : highest;
      }
    }
    out[2 * comb] = lowest;
    out[2 * comb + 1] = highest;
  }
};

// Adds to `counts`, one for each bin.
void launch_histogram(Elements values, Index count, const Binning& binning, unsigned long long* counts,
                      StreamHandle stream);

}  // namespace gpukit
