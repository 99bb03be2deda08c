#include <cmd/commit.hpp>

#include "cmd/usage.hpp"
#include "lib/core/config.hpp"

namespace gpukit {

std::string version_text() {
  std::vector<std::string> targets;
  for (const std::string_view target : split(kArchitectures, ";")) {
    const std::string_view number = target.substr(0, target.find('-'));
    if (!target.ends_with("-virtual")) targets.push_back(fmt::format("sm_{}", number));
    if (!target.ends_with("-real")) targets.push_back(fmt::format("compute_{}", number));
  }
  return fmt::format(
      "gpukit {}\ncommit {}\n{}\n", kVersion, kCommit,
      kWithCuda ? fmt::format("CUDA {}\narchitectures {}", kToolkitVersion, join(targets, " ")) : "CPU only");
}

}  // namespace gpukit
