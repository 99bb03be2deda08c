// All of this folder, in a build without CUDA.
#include "lib/core/error.hpp"
#include "lib/cuda/platform.hpp"

namespace gpukit::cuda {
namespace {

[[noreturn]] void fail_absent() {
  fail(ErrorKind::kNoGpu,
       "no usable GPU: this gpukit was built without CUDA. Install the CUDA toolkit and build it again.");
}

class Absent final : public Platform {
 public:
  int device_count() override { fail_absent(); }
  int find_device(const std::string& /*selector*/) override { fail_absent(); }
  std::unique_ptr<Device> start_device(int /*index*/) override { fail_absent(); }
  void preload(Library /*library*/) override {}
};

}  // namespace

std::unique_ptr<Platform> make_platform() { return std::make_unique<Absent>(); }

Facts query_device(int /*index*/) { fail_absent(); }

}  // namespace gpukit::cuda
