#include "lib/cuda/stream.hpp"

#include "lib/core/error.hpp"
#include "lib/cuda/status.hpp"

namespace gpukit::cuda {

std::shared_ptr<CUevent_st> make_event() {
  cudaEvent_t event = nullptr;
  require(cudaEventCreate(&event), "creating an event");
  return {event, cudaEventDestroy};
}

// Waiting for their stream is not enough: with many threads on one card, an event can still be "not ready" after it.
double seconds_between(cudaEvent_t start, cudaEvent_t stop) {
  for (cudaEvent_t event : {start, stop}) require(cudaEventSynchronize(event), "timing");
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, start, stop), "timing");
  return milliseconds / 1e3;
}

void require(cudaError_t status, std::string_view doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // reported here, so it must not be found again by the next job on this thread
  if (status == cudaErrorNoKernelImageForDevice || status == cudaErrorUnsupportedPtxVersion) fail_unusable(status);
  fail(status == cudaErrorMemoryAllocation ? ErrorKind::kMemory : ErrorKind::kDevice,
       "the GPU failed while {}: {} ({}). --backend cpu works without it.", doing, cudaGetErrorString(status),
       cudaGetErrorName(status));
}

void require_success(int status, std::string_view doing) { require(static_cast<cudaError_t>(status), doing); }

CudaStream::CudaStream(int device) : device_(device) {
  require(cudaSetDevice(device), "being selected");
  cudaStream_t stream = nullptr;
  require(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "creating a stream");
  stream_ = {stream, cudaStreamDestroy};
  start_ = make_event();
  stop_ = make_event();
}

StreamHandle CudaStream::handle() {
  require(cudaSetDevice(device_), "being selected");
  return stream_.get();
}

void CudaStream::enqueue_copy(void* to, const void* from, Index bytes, cudaMemcpyKind kind) {
  require(cudaMemcpyAsync(to, from, static_cast<size_t>(bytes), kind, handle()), "copying");
}

void CudaStream::zero(void* device, Index bytes) {
  require(cudaMemsetAsync(device, 0, static_cast<size_t>(bytes), handle()), "clearing memory");
}

void CudaStream::cast(const Cast& cast, unsigned long long* clipped) { launch_cast(cast, clipped, handle()); }

// A launch returns nothing; its failure stays with the thread until it is collected here.
void CudaStream::synchronize() {
  const cudaError_t launched = cudaGetLastError();
  require(cudaStreamSynchronize(handle()), "computing");
  require(launched, "launching a kernel");
}

double CudaStream::time(const std::function<void()>& enqueue) {
  require(cudaEventRecord(start_.get(), handle()), "timing");
  enqueue();
  require(cudaEventRecord(stop_.get(), stream_.get()), "computing");
  synchronize();
  return seconds_between(start_.get(), stop_.get());
}

}  // namespace gpukit::cuda
