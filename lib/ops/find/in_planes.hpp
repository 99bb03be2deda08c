#pragma once

#include "lib/image/planes.hpp"

namespace gpukit {

// Searches each Y-X plane of a stack, as `infer` would one picture. A match gains a column for each of the other axes.
std::unique_ptr<Problem> find_in_planes(const Request& request, const Inference& infer);

}  // namespace gpukit
