#pragma once

#include "lib/core/facts.hpp"

namespace gpukit {

struct Cause {
  std::string_view name;
  std::string finding;
  std::string remedy;
};

// Why CUDA does not start, from Platform::survey and a cudaError_t. CUDA's own messages mislead: with no driver at all,
// it says that the driver is too old.
Cause cause_of(const Facts& machine);

}  // namespace gpukit
