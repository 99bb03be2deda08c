// The edges must part the limits evenly, and each count must be that of a binary search among those edges.
#include <algorithm>

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/ops/histogram/histogram.hpp"

namespace gpukit {

Check RangeProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Statistics values = statistics_of(*originals[0], workers);
  return {result.at(0).re == values.lowest && result.at(1).re == values.highest ? 0.0 : 1.0, 0};
}

Check HistogramProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array& values = *originals[0];
  const Statistics own = statistics_of(values, workers);
  auto [lowest, highest] = limits_.value_or(
      originals.size() > 1 ? Limits{originals[1]->at(0).re, originals[1]->at(1).re} : Limits{own.lowest, own.highest});
  if (lowest > highest) std::tie(lowest, highest) = std::pair(0, 1);
  if (lowest == highest) std::tie(lowest, highest) = std::pair(lowest - 0.5, highest + 0.5);
  const auto cell = [&](Index bin, Index column) { return result.at(3 * bin + column).re; };

  const double allowed = 4 * epsilon_of(values.dtype() == DType::kFloat32 ? DType::kFloat32 : DType::kFloat64) *
                         std::max(-lowest, highest);
  Index faults = 0;
  std::vector<double> lows;
  for (Index bin = 0; bin < bins_; ++bin) {
    lows.push_back(cell(bin, 0));
    for (const Index side : {0, 1}) {
      const long double share = static_cast<long double>(bin + side) / static_cast<long double>(bins_);
      faults += std::abs(cell(bin, side) - (lowest * (1 - share) + highest * share)) <= allowed ? 0 : 1;
    }
  }
  if (faults > 0) return {static_cast<double>(faults), 0};
  std::vector<double> counts(lows.size());
  for (Index i = 0; i < values.spec.stored(); ++i) {
    if (i % kGrain == 0) workers.check_cancelled();
    const double value = values.at(i).re;
    if (value >= lows[0] && value <= cell(bins_ - 1, 1))
      ++counts[std::ranges::upper_bound(lows, value) - lows.begin() - 1];
  }
  for (Index bin = 0; bin < bins_; ++bin) faults += counts[bin] == cell(bin, 2) ? 0 : 1;
  return {static_cast<double>(faults), 0};
}

}  // namespace gpukit
