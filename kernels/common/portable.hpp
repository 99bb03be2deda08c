// What lets one header serve nvcc and a plain C++ compiler alike.
#pragma once

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define GPUKIT_PORTABLE __host__ __device__ __forceinline__
#else
#define GPUKIT_PORTABLE inline
#endif

struct CUstream_st;

namespace gpukit {

using Index = std::int64_t;
using StreamHandle = CUstream_st*;  // cudaStream_t, without CUDA's headers

constexpr int kMaxRank = 8;

GPUKIT_PORTABLE constexpr Index divide_up(Index count, Index step) { return (count + step - 1) / step; }

template <class T>
GPUKIT_PORTABLE constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
GPUKIT_PORTABLE constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

// The remainder that is never negative.
GPUKIT_PORTABLE constexpr Index modulo(Index value, Index period) {
  const Index rest = value % period;
  return rest < 0 ? rest + period : rest;
}

}  // namespace gpukit
