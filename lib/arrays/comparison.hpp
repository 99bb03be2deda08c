// The parts that the operations' references share.
#pragma once

#include <complex>
#include <functional>

#include "lib/core/array.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

using Exact = std::complex<double>;

inline Exact exact_at(const Array& array, Index index) { return {array.at(index).re, array.at(index).im}; }

// A complex array counts as twice as many real numbers.
inline double part_at(const Array& array, Index index) {
  if (!is_complex(array.dtype())) return array.at(index).re;
  return index % 2 == 0 ? array.at(index / 2).re : array.at(index / 2).im;
}

// Wide enough for any int64 or uint64.
using Precise = std::complex<long double>;
Precise precise_at(const Array& array, Index index);

// The nearest value of a floating type, or an infinity.
Exact rounded_to(DType dtype, Precise value);

// 0 if they are equal, a NaN counting as equal to another, and otherwise 1.
double copy_error(Precise got, Precise expected);

// The spacing of a floating type's values at 1; 0 for other types.
double epsilon_of(DType dtype);

// How far two correct results may differ, as a share of the largest value: the default of compare.
double usual_tolerance(DType dtype);

// Below this, a floating type's values are no closer together.
double smallest_normal(DType dtype);

// |got - expected| / scale. It is 0 where both are NaN or the same infinity, and infinite where only one is finite.
double scaled_error(Exact got, Exact expected, double scale);

// scaled_error() for an element of a real result. In an integer result, the error of rounding does not count.
double stored_error(const Array& result, Index index, double expected, double scale);

// The larger of two errors, or NaN if either is.
inline double worse(double a, double b) { return std::isnan(b) || b > a ? b : a; }

// The largest error_at(i) for every i in [0, count), or NaN if any is NaN. `work` is roughly the steps that one takes.
double worst_error(Index count, double work, const Workers& workers, const std::function<double(Index)>& error_at);

}  // namespace gpukit
