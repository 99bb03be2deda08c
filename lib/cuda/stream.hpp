// Private to this folder.
#pragma once

#include <cuda_runtime_api.h>

#include <map>
#include <string_view>

#include "lib/device/device.hpp"
#include "lib/system/shared_library.hpp"

namespace gpukit::cuda {

// Throws unless `status` is success. `doing` completes "the GPU failed while...".
void require(cudaError_t status, std::string_view doing);

// Why CUDA does not start, or has no code for the card, and what to do about it.
[[noreturn]] void fail_unusable(cudaError_t status, const Facts& card = {});

Facts survey_machine(cudaError_t status);
Facts query_device(int index);         // creates no context
std::string instance_uuid(int index);  // "MIG-" and the digits of the slice, or else of the card
std::optional<CardRates> measure_rates(Device& device);
Fact numa_node_of(const std::string& pci_bus_id);
std::string version_text(cudaError_t (*query)(int*));

// Opens one of NVIDIA's libraries, or returns it if it is open.
const SharedLibrary& open_library(Library library);

Records find_libraries();

// The major versions differ within one toolkit, so each comes from its own header.
SharedLibrary open_by_name(std::string_view stem, int major);

std::shared_ptr<CUevent_st> make_event();
double seconds_between(cudaEvent_t start, cudaEvent_t stop);  // waits for both

// A library that has no stream yet may set itself up on the default one, which gpukit's streams do not wait for.
inline void wait_for_set_up() { require(cudaStreamSynchronize(nullptr), "setting a library up"); }

class CudaStream final : public Stream {
 public:
  explicit CudaStream(int device);
  ~CudaStream() override { cudaSetDevice(device_); }  // for the libraries' handles

  void upload(void* device, const void* host, Index bytes) override {
    enqueue_copy(device, host, bytes, cudaMemcpyHostToDevice);
  }
  void download(void* host, const void* device, Index bytes) override {
    enqueue_copy(host, device, bytes, cudaMemcpyDeviceToHost);
  }
  void copy(void* to, const void* from, Index bytes) override {
    enqueue_copy(to, from, bytes, cudaMemcpyDeviceToDevice);
  }
  void zero(void* device, Index bytes) override;
  void cast(const Cast& cast, unsigned long long* clipped) override;
  void exercise(const Exercise& exercise) override { launch_exercise(exercise, handle()); }
  void synchronize() override;
  double time(const std::function<void()>& enqueue) override;
  StreamHandle handle() override;

  // The stream's own handle to a library, made on first use.
  template <class Handle, class Make>
  static Handle library_handle(Stream& stream, Library library, const Make& make) {
    const StreamHandle native = stream.handle();
    std::shared_ptr<void>& owner = dynamic_cast<CudaStream&>(stream).library_handles_[library];
    if (!owner) {
      owner = make(native);
      wait_for_set_up();
    }
    return static_cast<Handle>(owner.get());
  }

 private:
  void enqueue_copy(void* to, const void* from, Index bytes, cudaMemcpyKind kind);

  int device_;
  std::shared_ptr<CUstream_st> stream_;
  std::shared_ptr<CUevent_st> start_;
  std::shared_ptr<CUevent_st> stop_;
  std::map<Library, std::shared_ptr<void>> library_handles_;
};

}  // namespace gpukit::cuda
