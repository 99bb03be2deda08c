// Which variant runs, and why. A pure function of shapes and circumstances: it touches no device.
#pragma once

#include "lib/engine/chain.hpp"

namespace gpukit {

struct Circumstances {
  bool gpu_started = false;
  unsigned loaded_libraries = 1;  // a bit for each Library
  std::string gpu_failure;        // why the GPU is known to be unusable
};

struct Choice {
  std::vector<const Variant*> order;  // the first runs; the others stand by, should it decline or lack memory
  std::string reason;
};

// One choice for each stage. Refuses a wish or a variant that cannot be met.
std::vector<Choice> choose(const Chain& chain, std::span<const Problem* const> problems, const Settings& settings,
                           const Circumstances& circumstances);

}  // namespace gpukit
