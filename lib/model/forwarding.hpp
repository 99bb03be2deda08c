#pragma once

#include "lib/model/problem.hpp"

namespace gpukit {

// The problem whose result is its input. The engine converts types around it, and copies nothing.
std::unique_ptr<Problem> forwarding(const Spec& spec);

}  // namespace gpukit
