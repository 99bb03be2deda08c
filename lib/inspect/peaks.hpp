#pragma once

#include "lib/core/facts.hpp"

namespace gpukit {

// The driver's facts of a GPU, followed by its core counts and peak rates. What cannot be known is left empty.
Facts with_peaks(Facts facts);

}  // namespace gpukit
