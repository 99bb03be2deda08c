// Finds which orders of magnitude an array's values have, stretch by stretch along one axis.
#pragma once

#include "kernels/common/atomics.hpp"
#include "kernels/common/number.hpp"

namespace gpukit {

// The transforms leave out larger values, and NaN, and sum what those touch directly.
template <class T>
constexpr T kLargestTransformed = static_cast<T>(sizeof(T) == 4 ? 0x1p60 : 0x1p900);

// Binary exponents from -1074 to 1023 are counted from this one.
constexpr int kLowestExponent = -1074;
constexpr int kExponents = 2098;
constexpr int kLeftOutFlag = kExponents;  // it follows their flags, and says that a finite value is left out

// The array is outer x length x inner. An index is one stretch of `stretch` values along the middle axis. It sets the
// flag for the exponent of their largest magnitude, unless all are zero.
template <class Sample>
struct MarkLoudness {
  const Sample* values;
  Index length;
  Index inner;
  Index stretch;
  int* seen;  // a flag for each exponent, and kLeftOutFlag

  GPUKIT_PORTABLE void operator()(Index index) const {
    using T = std::conditional_t<std::is_same_v<Sample, double>, double, float>;
    const Index stretches = divide_up(length, stretch);
    const Index first = smaller(index / inner % stretches * stretch, length - stretch);  // the last one overlaps
    const Sample* const start = values + (index / inner / stretches * length + first) * inner + index % inner;
    T largest = 0;
    bool left_out = false;
    for (Index i = 0; i < stretch; ++i) {
      const T size = std::fabs(static_cast<T>(start[i * inner]));
      largest = size > largest && size <= kLargestTransformed<T> ? size : largest;
      left_out |= size > kLargestTransformed<T> && std::isfinite(size);
    }
    if (largest > 0) set(std::ilogb(largest) - kLowestExponent);
    if (left_out) set(kLeftOutFlag);
  }

  GPUKIT_PORTABLE void set(int flag) const {
#ifdef __CUDA_ARCH__
    if (seen[flag] == 0) seen[flag] = 1;  // a stale 0 from the cache costs only a needless store
#else
    if (atomic_read(seen + flag) == 0) atomic_write(seen + flag, 1);
#endif
  }
};

}  // namespace gpukit
