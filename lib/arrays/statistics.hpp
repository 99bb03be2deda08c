#pragma once

#include <limits>

#include "lib/core/array.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// Of the finite values of a host array, a sparse one's zeros included. Complex values count by their magnitude.
struct Statistics {
  Index finite = 0;
  Index nans = 0;
  Index infinities = 0;
  double lowest = std::numeric_limits<double>::infinity();
  double highest = -std::numeric_limits<double>::infinity();
  double mean = 0;
  double squares = 0;  // summed, of the distances from the mean
};

Statistics statistics_of(const Array& array, const Workers& workers);

// Of two parts of an array together.
Statistics merge(const Statistics& a, const Statistics& b);

}  // namespace gpukit
