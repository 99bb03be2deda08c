#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "cmd/process.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/ops/catalogue.hpp"
#include "test/rig/rig.hpp"

namespace gpukit::rig {
namespace {

Catalogue catalogue() {
  Catalogue all = make_catalogue();
  if (std::getenv("RIG_DEVICES") != nullptr) std::ranges::transform(all, all.begin(), on_fake_card);
  all.push_back(declare_probe());
  return all;
}

std::unique_ptr<Platform> platform() {
  const char* const devices = std::getenv("RIG_DEVICES");
  return devices != nullptr ? make_fake_platform(static_cast<int>(parse_index(devices, 0))) : cuda::make_platform();
}

// Words are parted by tabs. Returns the last exit code that was not 0.
int run_script(const std::string& path) {
  prepare_to_compute();
  const Catalogue all = catalogue();
  Runtime runtime(platform());
  std::ifstream script(path);
  int worst = script ? 0 : 1;
  for (std::string line; std::getline(script, line);) {
    const auto words = split(line, "\t");
    Job job;
    if (const int code = run_command(runtime, all, job, {words.begin(), words.end()}); code != 0) worst = code;
  }
  return worst;
}

}  // namespace
}  // namespace gpukit::rig

int main(int argc, char** argv) {
  const gpukit::Words words(argv + 1, argv + argc);
  if (words.size() == 2 && words[0] == "--script") return gpukit::rig::run_script(words[1]);
  return gpukit::run_process({gpukit::rig::catalogue, gpukit::rig::platform}, words);
}
