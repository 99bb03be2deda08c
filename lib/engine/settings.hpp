// How the user wants a graph to be run.
#pragma once

#include "lib/model/endpoints.hpp"
#include "lib/model/options.hpp"

namespace gpukit {

enum class BackendOption : std::uint8_t { kAuto, kGpu, kKernel, kLibrary, kCpu };

inline const Choices<BackendOption>& backend_choices() {
  using enum BackendOption;
  static const Choices<BackendOption> kChoices{
      {"auto", kAuto}, {"gpu", kGpu}, {"kernel", kKernel}, {"library", kLibrary}, {"cpu", kCpu}};
  return kChoices;
}

enum class CodecOption : std::uint8_t { kAuto, kGpu, kCpu };

constexpr Index kNoLimit = INT64_MAX;
constexpr Index kMostThreads = 4096;

struct Settings {
  BackendOption backend = BackendOption::kAuto;
  std::string device;
  std::vector<std::string> more_devices;  // for a stage that takes --devices; "all" is every other one
  CodecOption codec = CodecOption::kAuto;
  bool verify = false;
  bool sparse_outputs = false;
  Index repeat = 0;  // timed runs after a warm-up; 0 runs once
  Index threads = available_threads();
  Index memory_limit = kNoLimit;
  Index host_memory_limit = kNoLimit;
  std::string scratch_folder;  // for results that have to wait, and fit in no memory
  std::string cache_folder;    // empty if there is none
  double sample_rate = 0;      // of inputs that have none
  Index frame = 0;             // of a sequence
  Index jobs = 1;              // how many like this one the process will run, which share the costs of starting
  int lanes = 1;               // how many of them at once

  // Applies --dims and --spacing to a stack of files, as they apply to one file. Empty if neither was given.
  std::function<Spec(Spec)> with_axes_given;

  // For a caller that runs one graph again and again on arrays of its own.
  bool inputs_on_card = false;  // so the work stays there, wherever it can
  Index kept_scratch = 0;       // steps that hold no more than this stay prepared
  bool keeps_factors = false;   // as in Request

  // How many jobs one launch is likely to serve, if they can share it.
  [[nodiscard]] double sharers(bool shares_launches) const { return shares_launches ? std::min(lanes, 16) : 1; }

  [[nodiscard]] double break_even(const CodecWork& work) const {
    return work.break_even / sharers(work.shares_launches);
  }

  [[nodiscard]] bool card_takes(const CodecWork& work) const {
    return codec != CodecOption::kCpu && work.seconds > (codec == CodecOption::kGpu ? 0 : break_even(work));
  }
};

}  // namespace gpukit
