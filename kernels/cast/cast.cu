// Each thread converts a few elements and counts those it had to clip; each warp adds its count once.
// Bound by memory.
#include "kernels/cast/convert.hpp"
#include "kernels/common/for_each.cuh"

namespace gpukit {
namespace {

template <class To, class From>
__global__ void cast_kernel(const From* __restrict__ from, To* __restrict__ to, Index count,
                            unsigned long long* total) {
  unsigned clipped = 0;
#pragma unroll 1
  for (Index i = first_index(); i < count; i += index_stride()) to[i] = convert<To>(from[i], clipped);
  if constexpr (std::is_integral_v<To>) {
    for (int lanes = 16; lanes > 0; lanes /= 2) clipped += __shfl_down_sync(~0U, clipped, lanes);
    if (threadIdx.x % 32 == 0 && clipped != 0) atomicAdd(total, clipped);
  }
}

}  // namespace

void launch_cast(const Cast& cast, unsigned long long* clipped, StreamHandle stream) {
  visit(cast.from_type, [&]<class From>(From) {
    visit(cast.to_type, [&]<class To>(To) {
      cast_kernel<<<stride_blocks(cast.count), kBlockThreads, 0, stream>>>(
          static_cast<const From*>(cast.from), static_cast<To*>(cast.to), cast.count, clipped);
    });
  });
}

}  // namespace gpukit
