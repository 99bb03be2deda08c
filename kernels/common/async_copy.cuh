// Copies from global to shared memory that a thread need not wait for, so that a whole tile is in flight at once.
#pragma once

#include <type_traits>

namespace gpukit {

// Converts on the way if it has to, which is an ordinary load and store.
template <class T, class Sample>
__device__ __forceinline__ void start_copy(T* shared, const Sample* global) {
#if __CUDA_ARCH__ >= 800
  if constexpr (std::is_same_v<T, Sample>) {
    asm volatile(
        "cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))),
        "l"(global), "n"(sizeof(T)));
    return;
  }
#endif
  *shared = __ldg(global);
}

// 16 bytes, between places that are aligned to as many.
__device__ __forceinline__ void start_wide_copy(void* shared, const void* global) {
#if __CUDA_ARCH__ >= 800
  asm volatile(
      "cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(static_cast<unsigned>(__cvta_generic_to_shared(shared))),
      "l"(global));
#else
  *static_cast<uint4*>(shared) = __ldg(static_cast<const uint4*>(global));
#endif
}

// For the whole block.
__device__ __forceinline__ void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  __syncthreads();
}

}  // namespace gpukit
