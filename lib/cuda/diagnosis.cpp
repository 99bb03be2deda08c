// CUDA's own messages mislead: with no driver at all, it says that the driver is too old.
#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>

#include "lib/core/config.hpp"
#include "lib/core/error.hpp"
#include "lib/cuda/stream.hpp"

namespace gpukit::cuda {
namespace {

// Empty if none is loaded.
std::string driver_library() {
  void* const library = dlopen("libcuda.so.1", RTLD_LAZY);
  if (library == nullptr) return {};
  Dl_info where{};
  const std::string path = dladdr(dlsym(library, "cuInit"), &where) != 0 ? where.dli_fname : "libcuda.so.1";
  dlclose(library);
  return path;
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

std::string cause_of(cudaError_t status) {
  const std::string library = driver_library();
  if (library.empty()) {
    return "NVIDIA's driver library, libcuda.so.1, is not installed. Install the driver; in a container, pass --gpus "
           "all or --nv; on a cluster, ask for a GPU node.";
  }
  int driver = 0;
  const char* const visible = std::getenv("CUDA_VISIBLE_DEVICES");
  switch (status) {
    case cudaErrorStubLibrary:
      return fmt::format("{} is the toolkit's stub, not a driver. Take its folder off LD_LIBRARY_PATH.", library);
    case cudaErrorInsufficientDriver:
      if (cudaDriverGetVersion(&driver) != cudaSuccess || driver == 0)
        return fmt::format("{} is not a working driver library. Reinstall the driver.", library);
      return fmt::format(
          "the driver supports CUDA {}, but this build needs {}. Update the driver, or build with an older toolkit.",
          version_text(driver), version_text(CUDART_VERSION));
    case cudaErrorNoDevice:
      if (visible != nullptr)
        return fmt::format("CUDA_VISIBLE_DEVICES is '{}', which selects no GPU. Correct it or unset it.", visible);
      if (!std::filesystem::exists("/proc/driver/nvidia"))
        return "the driver's library is installed, but its kernel module is not loaded, or this machine has no NVIDIA "
               "card.";
      return "the driver sees no GPU. Check nvidia-smi; a card in MIG mode needs an instance.";
    case cudaErrorSystemNotReady:
      return "the NVSwitch fabric is not ready. Start the fabric manager of the driver's version.";
    case cudaErrorSystemDriverMismatch:
    case cudaErrorCompatNotSupportedOnDevice:
      return fmt::format(
          "{} does not match the kernel's driver module. Reboot after a driver update, or take a compat folder off "
          "LD_LIBRARY_PATH.",
          library);
    case cudaErrorDevicesUnavailable:
      return "the GPU is in exclusive mode and another process holds it. nvidia-smi names that process.";
    case cudaErrorMemoryAllocation:
      return "there is too little memory to start CUDA. nvidia-smi shows what fills the card; also check ulimit -v.";
    case cudaErrorNoKernelImageForDevice:
    case cudaErrorInvalidDeviceFunction:
    case cudaErrorUnsupportedPtxVersion:
      return fmt::format(
          "this build has code for the architectures {}, and the card can run none of it. Build on this machine, or "
          "with ARCH set.",
          kArchitectures);
    case cudaErrorUnknown:
      return "the driver failed to start, as it does without the nvidia-uvm module or after a suspend. Reload that "
             "module.";
    default: return fmt::format("{} ({}).", cudaGetErrorString(status), cudaGetErrorName(status));
  }
}

}  // namespace

void fail_unusable(cudaError_t status) {
  cudaGetLastError();
  fail(ErrorKind::kNoGpu, "no usable GPU: {}", cause_of(status));
}

}  // namespace gpukit::cuda
