// Weighted sums along one axis, in double precision. With them a reference covers a whole result in a pass or two,
// where working out each element again would take longer than the job.
#pragma once

#include "lib/arrays/comparison.hpp"

namespace gpukit {

// A host array's values from `start` on, taken as outer x length x inner and multiplied by `unit`.
struct Slices {
  const std::byte* start;
  DType dtype;
  Index outer;
  Index length;
  Index inner;
  double unit = 1;
};

// Sums, each with the sum of its terms' squares, which says how much rounding it may hold.
struct Checksums {
  std::vector<Exact> values;
  std::vector<double> squares;
};

// For each outer and inner position: the sum over the middle axis of value x weight, and of |value|^2 x the weight's
// square. A value whose weight and square are both 0 is left out, even if it is NaN.
Checksums weighted_sums(const Slices& slices, const Checksums& weights, const Workers& workers);

// A power of two that brings the array's values to where their squares neither overflow nor vanish.
double unit_for(const Array& array, const Workers& workers);

// Copies `count` values from `first` on as doubles; complex ones as two each.
void widen(const std::byte* values, DType dtype, Index first, Index count, double* out);

}  // namespace gpukit
