// All of this folder, in a build without CUDA.
#include "lib/core/error.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/device/gpu_causes.hpp"

namespace gpukit::cuda {
namespace {

Facts machine() { return {{"built_with_cuda", false}}; }

[[noreturn]] void fail_absent() {
  const Cause cause = cause_of(machine());
  fail(ErrorKind::kNoGpu, "no usable GPU: {} {}", cause.finding, cause.remedy);
}

class Absent final : public Platform {
 public:
  int device_count() override { fail_absent(); }
  int find_device(const std::string& /*selector*/) override { fail_absent(); }
  std::unique_ptr<Device> start_device(int /*index*/) override { fail_absent(); }
  bool preload(Library /*library*/) override { return false; }
  std::string identity() override { return {}; }
  Facts survey() override { return machine(); }
  Records find_libraries() override { return {}; }
  Facts describe(int /*index*/) override { fail_absent(); }
  Facts readings(int /*index*/) override { fail_absent(); }
  Facts health(int /*index*/) override { fail_absent(); }
};

}  // namespace

std::unique_ptr<Platform> make_platform() { return std::make_unique<Absent>(); }
void add_wheels_folder(const std::string& /*folder*/) {}
std::shared_ptr<void> keep_current_device() { return nullptr; }

}  // namespace gpukit::cuda
