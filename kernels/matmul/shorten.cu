// Rounds operands to 16 bits. Bound by memory.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "kernels/common/for_each.cuh"
#include "kernels/matmul/product.hpp"

namespace gpukit {
namespace {

template <class Short>
struct Shorten {
  const float* in;
  Short* out;
  int* overflows;

  __device__ void operator()(Index i) const {
    const float value = in[i];
    const Short rounded = value;
    if (isfinite(value) && !isfinite(static_cast<float>(rounded))) *overflows = 1;
    out[i] = rounded;
  }
};

}  // namespace

void launch_shorten(const float* in, Index count, Precision precision, void* out, int* overflows, StreamHandle stream) {
  if (precision == Precision::kFp16)
    return launch_for_each(count, Shorten<__half>{in, static_cast<__half*>(out), overflows}, stream);
  launch_for_each(count, Shorten<__nv_bfloat16>{in, static_cast<__nv_bfloat16*>(out), overflows}, stream);
}

}  // namespace gpukit
