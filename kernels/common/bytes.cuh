#pragma once

namespace gpukit {

// A byte placed in the low bits of 2^23 is that float plus the byte. The two instructions have four times the
// throughput of the one that converts.
__device__ __forceinline__ float byte_as_float(unsigned word, int byte) {
  return __uint_as_float(__byte_perm(word, 0x4b000000, 0x7440 + byte)) - 0x1p23F;
}

}  // namespace gpukit
