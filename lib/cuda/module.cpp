// The driver's own interface, since the runtime's can load such code only from CUDA 12.8 on.
#include "lib/cuda/module.hpp"

#include <cuda.h>

#include <cstdio>

#include "kernels/common/card.hpp"
#include "lib/core/error.hpp"
#include "lib/cuda/platform.hpp"
#include "lib/cuda/stream.hpp"

#define GPUKIT_DRIVER(name) GPUKIT_FUNCTION(driver(), name)

namespace gpukit::cuda {
namespace {

const SharedLibrary& driver() {
  static const SharedLibrary kDriver("libcuda.so.1", {}, "Install NVIDIA's driver.");
  return kDriver;
}

// The two interfaces number their errors alike.
void require(CUresult status, std::string_view doing) { cuda::require(static_cast<cudaError_t>(status), doing); }

}  // namespace

int architecture_of(Card& card) { return card_limits(card.device().index()).capability; }

Module::Module(const std::string& image, const Workspace& workspace) : device_(workspace.card->device().index()) {
  workspace.stream->handle();
  CUmodule module = nullptr;
  require(GPUKIT_DRIVER(cuModuleLoadData)(&module, image.c_str()), "loading compiled code");
  module_ = {module, [device = device_, unload = GPUKIT_DRIVER(cuModuleUnload)](CUmodule loaded) {
               if (cudaSetDevice(device) == cudaSuccess) unload(loaded);
             }};
}

Kernel Module::kernel(const std::string& symbol) const {
  Kernel kernel;
  kernel.module_ = module_;
  kernel.device_ = device_;
  cuda::require(cudaSetDevice(device_), "being selected");
  require(GPUKIT_DRIVER(cuModuleGetFunction)(&kernel.function_, module_.get(), symbol.c_str()), "finding a kernel");
  return kernel;
}

void Kernel::launch(const Geometry& geometry, std::span<void*> arguments, Stream& stream) const {
  static const auto kLaunch = GPUKIT_DRIVER(cuLaunchKernel);
  const auto& [grid, block, shared] = geometry;
  const auto narrow = [](Index value) { return static_cast<unsigned>(smaller<Index>(value, UINT32_MAX)); };
  require(kLaunch(function_, narrow(grid[0]), narrow(grid[1]), narrow(grid[2]), narrow(block[0]), narrow(block[1]),
                  narrow(block[2]), narrow(shared), stream.handle(), arguments.data(), nullptr),
          "launching a kernel");
}

double Kernel::run(const Geometry& geometry, std::span<void*> arguments, Stream& stream,
                   const std::string& name) const {
  const auto start = make_event();
  const auto stop = make_event();
  cuda::require(cudaEventRecord(start.get(), stream.handle()), "timing");
  launch(geometry, arguments, stream);
  const cudaError_t recorded = cudaEventRecord(stop.get(), stream.handle());
  const cudaError_t status = cudaStreamSynchronize(stream.handle());
  std::fflush(stdout);  // the driver prints for the kernel through the C library
  if (status != cudaSuccess) {
    fail(ErrorKind::kDevice,
         "{} faulted on the GPU: {} ({}). To find the line, put compute-sanitizer before this command.", name,
         cudaGetErrorString(status), cudaGetErrorName(status));
  }
  cuda::require(recorded, "timing");
  return seconds_between(start.get(), stop.get());
}

Resources Kernel::resources() const {
  const auto of = [&](CUfunction_attribute attribute) {
    int value = 0;
    require(GPUKIT_DRIVER(cuFuncGetAttribute)(&value, attribute, function_), "describing a kernel");
    return Index{value};
  };
  const Index shared = of(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
  return {of(CU_FUNC_ATTRIBUTE_NUM_REGS), shared, of(CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
          of(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK), card_limits(device_).shared_bytes_per_block - shared};
}

void Kernel::allow_shared(Index bytes) const {
  require(GPUKIT_DRIVER(cuFuncSetAttribute)(function_, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
                                            static_cast<int>(bytes)),
          "reserving shared memory");
}

Index Kernel::fullest_block(Index shared_bytes) const {
  int grid = 0;
  int block = 0;
  require(GPUKIT_DRIVER(cuOccupancyMaxPotentialBlockSize)(&grid, &block, function_, nullptr,
                                                          static_cast<size_t>(shared_bytes), 0),
          "choosing a block size");
  return block;
}

double Kernel::occupancy(const Geometry& geometry) const {
  constexpr Index kWarp = 32;
  int blocks = 0;
  require(GPUKIT_DRIVER(cuOccupancyMaxActiveBlocksPerMultiprocessor)(
              &blocks, function_, static_cast<int>(geometry.threads()), static_cast<size_t>(geometry.shared_bytes)),
          "finding the occupancy");
  const Index threads = divide_up(geometry.threads(), kWarp) * kWarp;
  const int most = card_limits(device_).threads_per_multiprocessor;
  return static_cast<double>(smaller<Index>(blocks, most / threads) * threads) / most;
}

void enlarge_print_buffer() {
  if (cudaDeviceSetLimit(cudaLimitPrintfFifoSize, kPrintBytes) != cudaSuccess) cudaGetLastError();
}

// The runtime's own calls would start a GPU merely to say which is current.
std::shared_ptr<void> keep_current_device() {
  static const auto kGet = GPUKIT_DRIVER(cuCtxGetCurrent);
  static const auto kSet = GPUKIT_DRIVER(cuCtxSetCurrent);
  CUcontext context = nullptr;
  kGet(&context);  // it fails only if CUDA has not started, and then there is none
  return {context, [](void* before) { kSet(static_cast<CUcontext>(before)); }};
}

}  // namespace gpukit::cuda
