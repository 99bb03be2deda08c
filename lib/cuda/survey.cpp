// What the loader, the kernel and the environment say of NVIDIA's driver. It only reads.
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

#include "lib/core/config.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/cuda/nvml.hpp"
#include "lib/cuda/stream.hpp"
#include "lib/device/gpu_causes.hpp"

namespace gpukit::cuda {
namespace {

namespace fs = std::filesystem;

Fact known(const std::string& text) { return text.empty() ? Fact() : Fact(text); }

bool present(const fs::path& path) {
  std::error_code hidden;
  return fs::exists(path, hidden);
}

// Empty if there is no such file.
std::string first_line(const fs::path& path) {
  std::string line;
  std::getline(std::ifstream(path), line);
  return line;
}

std::string driver_library() {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  return library != nullptr ? file_holding(dlsym(library, "cuInit")) : "";
}

Facts cards_on_the_bus() {
  Index count = 0;
  std::string driver;
  std::error_code absent;
  for (const auto& entry : fs::directory_iterator("/sys/bus/pci/devices", absent)) {
    if (first_line(entry.path() / "vendor") != "0x10de" || !first_line(entry.path() / "class").starts_with("0x03"))
      continue;
    ++count;
    std::error_code unclaimed;
    driver = fs::read_symlink(entry.path() / "driver", unclaimed).filename();
  }
  return {{"pci_cards", absent ? Fact() : Fact(count)}, {"pci_driver", known(driver)}};
}

}  // namespace

std::string version_text(cudaError_t (*query)(int*)) {
  int version = 0;
  if (query(&version) != cudaSuccess) version = 0;
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

Fact numa_node_of(const std::string& pci_bus_id) {
  const Index node =
      to_index(first_line(fs::path("/sys/bus/pci/devices") / lower_case(pci_bus_id.substr(4)) / "numa_node"))
          .value_or(-1);
  return node < 0 ? Fact() : Fact(node);
}

Facts survey_machine(cudaError_t status) {
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  const Facts facts{
      {"built_with_cuda", true},
      {"architectures", std::string(kArchitectures)},
      {"cuda_status", Index{status}},
      {"cuda_error", status == cudaSuccess ? Fact() : Fact(std::string(cudaGetErrorString(status)))},
      {"cuda_driver_version", version_text(cudaDriverGetVersion)},
      {"cuda_runtime_version", fmt::format("{}.{}", CUDART_VERSION / 1000, CUDART_VERSION % 1000 / 10)},
      {"driver_library", known(driver_library())},
      {"kernel_module_loaded", present("/proc/driver/nvidia") || present("/sys/module/nvidia") || present("/dev/dxg")},
      {"kernel_module_version", known(first_line("/sys/module/nvidia/version"))},
      {"uvm_device", present("/dev/nvidia-uvm")},
      {"wsl", lower_case(first_line("/proc/sys/kernel/osrelease")).find("microsoft") != std::string::npos},
      {"visible_devices", visible != nullptr ? Fact(printable(visible)) : Fact()}};
  cudaGetLastError();
  return merged(merged(facts, cards_on_the_bus()), nvml_machine());
}

void fail_unusable(cudaError_t status, const Facts& card) {
  const Cause cause = cause_of(merged(survey_machine(status), card));
  fail(ErrorKind::kNoGpu, "no usable GPU: {} {}", cause.finding, cause.remedy);
}

}  // namespace gpukit::cuda
