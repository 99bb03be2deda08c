// Filters compute in float64 at most, which cannot hold every 64-bit integer.
#pragma once

#include "lib/model/operation.hpp"

namespace gpukit {

inline bool is_long_integer(DType dtype) { return dtype == DType::kInt64 || dtype == DType::kUint64; }

// Wraps a problem whose first input has 64-bit integers, so that it fails if one of them is past 2^53.
std::unique_ptr<Problem> with_exact_integers(const Request& request, std::unique_ptr<Problem> problem);

// For a problem that only copies pixels: a picture of 64-bit integers, seen as four channels of uint16 for each of its
// own. `from_words` turns the problem for those words back into one for the integers.
Spec as_words(const Spec& picture);
std::unique_ptr<Problem> from_words(const Spec& picture, std::unique_ptr<Problem> problem);

}  // namespace gpukit
