// Which variant runs, and why. A pure function of shapes and circumstances: it touches no device.
#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/engine/chain.hpp"

namespace gpukit {

struct Circumstances {
  bool gpu_started = false;
  unsigned loaded_libraries = 1;  // a bit for each Library
  std::string gpu_failure;        // why the GPU is known to be unusable
  double jpeg_seconds = 0;        // of one core, that nvJPEG would save
  double png_seconds = 0;         // and that the card's PNG encoder would
};

struct Choice {
  std::vector<const Variant*> order;  // the first runs; the others stand by, should it decline or lack memory
  std::string reason;
};

// Empty if the card may not decode this problem's files. Under --codec gpu, the bits do not depend on the company.
inline std::optional<Crowd> card_decodes(const Problem& problem, const Settings& settings) {
  if (!settings.wants_nvjpeg() || settings.verify || problem.exact_pixels || problem.forwards) return std::nullopt;
  return settings.codec == CodecWish::kGpu ? Crowd() : Crowd{settings.jobs, settings.lanes};
}

// One choice for each stage. Refuses a wish or a variant that cannot be met.
std::vector<Choice> choose(std::span<const Stage> chain, std::span<const Problem* const> problems,
                           const Settings& settings, const Circumstances& circumstances);

bool allows(Wish wish, Backend backend);

}  // namespace gpukit
