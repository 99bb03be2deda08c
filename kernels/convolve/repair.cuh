#pragma once

#include "kernels/convolve/direct.hpp"

namespace gpukit {

// careful_sum() as a call, so that the rare case costs the kernels that need it neither registers nor code.
template <class Sample>
__device__ __noinline__ Filtered<Sample> repaired_sum(const Stencil& s, const Sample* in,
                                                      const Filtered<Sample>* weights, Index z, Index y, Index x) {
  return careful_sum(s, in, weights, z, y, x);
}

// border_index(), likewise.
inline __device__ __noinline__ Index outer_index(Index index, Index size, Border border) {
  return border_index(index, size, border);
}

}  // namespace gpukit
