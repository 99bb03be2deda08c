#pragma once

#include "lib/image/correlation/correlation.hpp"

namespace gpukit {

// A correlation by FFT whose quiet results are right too. The filter must outlive it.
Filtering plan_guarded_spectral(const Correlation& correlation, const Filter& filter, const Workspace& workspace);

}  // namespace gpukit
