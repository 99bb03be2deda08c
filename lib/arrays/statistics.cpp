#include "lib/arrays/statistics.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/cast/convert.hpp"

namespace gpukit {
namespace {

template <class T>
Statistics statistics_of_run(const T* values, Index count) {
  const auto real = [values](Index i) {
    if constexpr (kIsComplex<T>) {
      return magnitude(convert<Complex<double>>(values[i]));
    } else {
      return convert<double>(values[i]);
    }
  };
  Statistics s;
  long double sum = 0;
  for (Index i = 0; i < count; ++i) {
    const double value = real(i);
    if (!std::isfinite(value)) {
      ++(std::isnan(value) ? s.nans : s.infinities);
      continue;
    }
    ++s.finite;
    sum += value;
    s.lowest = std::min(s.lowest, value);
    s.highest = std::max(s.highest, value);
  }
  s.mean = static_cast<double>(sum / static_cast<long double>(std::max<Index>(s.finite, 1)));
  for (Index i = 0; i < count; ++i) {
    if (const double value = real(i); std::isfinite(value)) s.squares += (value - s.mean) * (value - s.mean);
  }
  return s;
}

}  // namespace

Statistics merge(const Statistics& a, const Statistics& b) {
  const Index finite = a.finite + b.finite;
  const double share = static_cast<double>(b.finite) / static_cast<double>(std::max<Index>(finite, 1));
  const double gap = b.mean - a.mean;
  return {finite,
          a.nans + b.nans,
          a.infinities + b.infinities,
          std::min(a.lowest, b.lowest),
          std::max(a.highest, b.highest),
          a.mean + gap * share,
          a.squares + b.squares + static_cast<double>(a.finite) * share * gap * gap};
}

Statistics statistics_of(const Array& array, const Workers& workers) {
  const Index stored = array.spec.stored();
  std::vector<Statistics> parts(static_cast<size_t>(divide_up(stored, kGrain)));
  workers.for_ranges(stored, kGrain, [&](Index begin, Index end) {
    parts[begin / kGrain] =
        visit(array.dtype(), [&]<class T>(T) { return statistics_of_run(array.data<T>() + begin, end - begin); });
  });
  const Index zeros = array.spec.sparse() ? array.shape()[0] * array.shape()[1] - stored : 0;
  if (zeros > 0) parts.push_back({.finite = zeros, .lowest = 0, .highest = 0});
  return std::accumulate(parts.begin(), parts.end(), Statistics(), merge);
}

}  // namespace gpukit
