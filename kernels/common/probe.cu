// An empty kernel, in a module of its own so that loading it is quick.
#include "kernels/common/probe.hpp"

namespace gpukit {
namespace {

__global__ void probe_kernel() {}

}  // namespace

int kernel_status() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, probe_kernel);
}

}  // namespace gpukit
