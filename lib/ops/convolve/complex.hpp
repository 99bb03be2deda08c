#pragma once

#include "lib/model/problem.hpp"

namespace gpukit {

// Convolution is linear, so complex values go through real problems that take their two parts for a last axis of 2.
// The first has the real parts of the weights, and a second, if there is one, their imaginary parts. The check needs a
// variant that runs them on the CPU, and the sum of the weights' magnitudes.
std::unique_ptr<Problem> over_complex_parts(std::vector<std::unique_ptr<Problem>> parts, const Variant& host_variant,
                                            double magnitudes);

}  // namespace gpukit
