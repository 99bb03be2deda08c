#pragma once

#include "lib/image/correlation/correlation.hpp"

namespace gpukit {

// The widest ranges that a transform may span. Quiet results keep about five digits in single precision, and ten in
// double.
constexpr int kSingleBits = 6;
constexpr int kDoubleBits = 20;
constexpr int kDoubleBitsForSingle = kSingleBits + 29;

// How much smaller the spread errors are beside a sum, in bits: they add as squares, and its terms as magnitudes.
double averaging_bits(const std::vector<double>& weights);

// A correlation by FFT whose quiet results are right too. The filter must outlive it.
Filtering plan_guarded_spectral(const Correlation& correlation, const Filter& filter, const Workspace& workspace);

}  // namespace gpukit
