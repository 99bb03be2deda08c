#include "lib/cuda/platform.hpp"

#include <cstdlib>
#include <fstream>

#include "kernels/common/card.hpp"
#include "kernels/common/probe.hpp"
#include "lib/core/error.hpp"
#include "lib/core/text.hpp"
#include "lib/cuda/codec.hpp"
#include "lib/cuda/nvml.hpp"
#include "lib/cuda/stream.hpp"

namespace gpukit::cuda {
namespace {

std::string bus_id_of(int index) { return text_in(query_device(index), "pci_bus_id"); }

std::string variable(const char* name) {
  const char* const value = std::getenv(name);
  return value != nullptr ? value : "";
}

// What the system could give, its caches included.
Index available_host_bytes() {
  std::ifstream file("/proc/meminfo");
  Index kibibytes = 0;
  for (std::string word; file >> word;) {
    if (word == "MemAvailable:") file >> kibibytes;
  }
  return std::min(kibibytes << 10, host_memory_size());
}

class CudaDevice final : public Device {
 public:
  explicit CudaDevice(int index) : index_(index) {
    if (card_profile() == nullptr && !variable(kProfileVariable).empty())
      refuse("{} is '{}', but must be T4, A100 or RTX3090.", kProfileVariable, excerpt(variable(kProfileVariable)));
    if (const cudaError_t status = cudaSetDevice(index); status != cudaSuccess)
      fail_unusable(status, nvml_health(bus_id_of(index)));
    if (const auto status = static_cast<cudaError_t>(kernel_status()); status != cudaSuccess) fail_unusable(status);
    cudaDeviceProp properties{};
    require(cudaGetDeviceProperties(&properties, index), "describing itself");
    name_ = properties.name;
    if (card_profile() != nullptr) name_ += " as " + variable(kProfileVariable);
    integrated_ = properties.integrated != 0;
    limits_kernel_time_ = card_limits(index).limits_kernel_time;
  }

  [[nodiscard]] std::string name() const override { return name_; }
  [[nodiscard]] int index() const override { return index_; }

  std::optional<CardRates> measure_rates() override { return cuda::measure_rates(*this); }
  [[nodiscard]] bool limits_kernel_time() const override { return limits_kernel_time_; }

  Index free_bytes() override {
    // An integrated GPU shares the host's memory, of which CUDA counts only what is idle. The host's arrays get half.
    if (integrated_) return available_host_bytes() / 2;
    size_t available = 0;
    size_t total = 0;
    require(cudaSetDevice(index_), "being selected");
    require(cudaMemGetInfo(&available, &total), "counting its memory");
    return std::min(static_cast<Index>(available), room_in_profile());
  }

  Buffer obtain_memory(Index bytes) override {
    Buffer buffer = bytes <= room_in_profile() ? obtain(cudaMalloc, cudaFree, bytes) : Buffer();
    if (!buffer) return buffer;
    held_bytes_ += bytes;
    return {buffer.release(), [this, bytes](std::byte* owned) {
              cudaFree(owned);
              held_bytes_ -= bytes;
            }};
  }
  Buffer obtain_pinned(Index bytes, bool write_combined) override {
    const auto combined = [](void** data, size_t size) {
      return cudaHostAlloc(data, size, cudaHostAllocWriteCombined);
    };
    return write_combined ? obtain(combined, cudaFreeHost, bytes) : obtain(cudaMallocHost, cudaFreeHost, bytes);
  }

  bool reach(int other) override {
    require(cudaSetDevice(index_), "being selected");
    const cudaError_t status = cudaDeviceEnablePeerAccess(other, 0);
    cudaGetLastError();
    return status == cudaSuccess || status == cudaErrorPeerAccessAlreadyEnabled;
  }

  std::unique_ptr<Stream> open_stream() override { return std::make_unique<CudaStream>(index_); }

  void wait_for(StreamHandle foreign) override {
    require(cudaSetDevice(index_), "being selected");
    require(cudaStreamSynchronize(foreign), "finishing the caller's work");
  }

  Codec* codec() override { return codec_.get(); }

  // Only a sticky error survives being collected.
  bool poisoned() override {
    cudaGetLastError();
    return cudaSetDevice(index_) != cudaSuccess || cudaDeviceSynchronize() != cudaSuccess;
  }

 private:
  [[nodiscard]] Index room_in_profile() const {
    return card_profile() != nullptr ? card_profile()->memory_bytes - held_bytes_ : INT64_MAX;
  }

  Buffer obtain(cudaError_t (*allocate)(void**, size_t), cudaError_t (*release)(void*), Index bytes) const {
    require(cudaSetDevice(index_), "being selected");
    void* data = nullptr;
    const cudaError_t status = allocate(&data, static_cast<size_t>(bytes));
    if (status == cudaErrorMemoryAllocation) {
      cudaGetLastError();
      return {};
    }
    require(status, "allocating memory");
    // Freeing fails only on a poisoned device, which the work that poisoned it has reported.
    return {static_cast<std::byte*>(data), [release](std::byte* owned) { release(owned); }};
  }

  int index_;
  std::string name_;
  bool integrated_ = false;
  bool limits_kernel_time_ = false;
  std::atomic<Index> held_bytes_ = 0;
  std::unique_ptr<Codec> codec_ = make_codec();
};

class CudaPlatform final : public Platform {
 public:
  int device_count() override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    if (status != cudaSuccess || count == 0) fail_unusable(status == cudaSuccess ? cudaErrorNoDevice : status);
    return count;
  }

  int find_device(const std::string& selector) override {
    const int count = device_count();
    if (selector.empty()) return 0;
    int index = -1;
    if (const auto number = to_index(selector)) {
      if (*number < count) index = static_cast<int>(larger<Index>(*number, -1));
    } else if (selector.find(':') != std::string::npos) {
      if (cudaDeviceGetByPCIBusId(&index, selector.c_str()) != cudaSuccess) index = -1;
      cudaGetLastError();
    } else {
      index = find_uuid(lower_case(selector), count);
    }
    if (index < 0)
      fail(ErrorKind::kNoGpu, "there is no GPU '{}' among the {} visible here. gpukit devinfo lists them.", selector,
           count);
    return index;
  }

  std::unique_ptr<Device> start_device(int index) override { return std::make_unique<CudaDevice>(index); }

  bool preload(Library library) override {
    if (library == Library::kNvml) return start_nvml();
    try {
      open_library(library);
      return true;
    } catch (const Declined&) {
      return false;
    }
  }

  // Cards cannot change without a new boot, and the machines that share a home folder have different ones.
  std::string identity() override {
    std::string boot;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> boot;
    return fmt::format("{} {} {}", boot, variable("CUDA_VISIBLE_DEVICES"), variable(kProfileVariable));
  }

  Facts survey() override {
    int count = 0;
    const cudaError_t status = cudaGetDeviceCount(&count);
    return merged(survey_machine(status == cudaSuccess && count == 0 ? cudaErrorNoDevice : status),
                  {{"device_count", status == cudaSuccess ? Index{count} : 0}});
  }

  Records find_libraries() override { return cuda::find_libraries(); }
  Facts describe(int index) override { return query_device(index); }
  Facts health(int index) override { return nvml_health(bus_id_of(index)); }

  Facts readings(int index) override {
    const std::string bus_id = bus_id_of(index);
    return merged(nvml_card(bus_id), {{"numa_node", numa_node_of(bus_id)}});
  }

 private:
  // Any prefix that fits one card only will do, as in CUDA_VISIBLE_DEVICES.
  static int find_uuid(const std::string& prefix, int count) {
    int found = -1;
    for (int index = 0; index < count; ++index) {
      const std::string uuid =
          lower_case(prefix.starts_with("mig-") ? instance_uuid(index) : text_in(query_device(index), "uuid"));
      if (!uuid.starts_with(prefix) && !uuid.starts_with("gpu-" + prefix)) continue;
      if (found >= 0) return -1;
      found = index;
    }
    return found;
  }
};

}  // namespace

std::unique_ptr<Platform> make_platform() { return std::make_unique<CudaPlatform>(); }

}  // namespace gpukit::cuda
