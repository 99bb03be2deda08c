// What the user asked for.
#pragma once

#include "lib/core/operation.hpp"

namespace gpukit {

enum class Wish : std::uint8_t { kAuto, kGpu, kKernel, kLibrary, kCpu };

inline const Choices<Wish>& wish_choices() {
  static const Choices<Wish> kChoices{{"auto", Wish::kAuto},
                                      {"gpu", Wish::kGpu},
                                      {"kernel", Wish::kKernel},
                                      {"library", Wish::kLibrary},
                                      {"cpu", Wish::kCpu}};
  return kChoices;
}

enum class CodecWish : std::uint8_t { kAuto, kGpu, kCpu };

struct Stage {
  const Declaration* declaration = nullptr;
  std::unique_ptr<Operation> operation;
  std::vector<std::string> inputs;
  std::optional<DType> dtype;
  const Variant* variant = nullptr;  // null leaves the choice to the engine
};

using Chain = std::vector<Stage>;

struct Settings {
  Wish backend = Wish::kAuto;
  std::string device;
  std::vector<std::string> more_devices;  // for a stage that splits; "all" is every other one
  CodecWish codec = CodecWish::kAuto;
  bool verify = false;
  Index repeat = 0;  // timed runs after a warm-up; 0 runs once
  Index threads = available_threads();
  Index memory_limit = INT64_MAX;
  Index jobs = 1;  // how many like this one the process will run, which share the costs of starting
  int lanes = 1;   // how many of them at once

  // nvJPEG takes as long to start as a few large pictures take on the CPU, and has memory of its own. The answer must
  // not depend on what happens to be loaded, since its pixels differ a little from libjpeg-turbo's.
  [[nodiscard]] bool wants_nvjpeg() const {
    constexpr Index kWorthStarting = 8;
    return codec == CodecWish::kGpu ||
           (codec == CodecWish::kAuto && jobs >= kWorthStarting && memory_limit == INT64_MAX);
  }
};

}  // namespace gpukit
