// Where a filter puts its values: as they are, or rounded to a picture's depth, which saves a pass over the result.
#pragma once

#include "kernels/common/dtype.hpp"

namespace gpukit {

// As convert() does it, in fewer instructions.
template <class Level, class T>
GPUKIT_PORTABLE Level to_level(T value, unsigned& clipped) {
  constexpr T kTop = sizeof(Level) == 1 ? 255 : 65535;
  clipped += ((value >= T{-0.5}) & (value < kTop + T{0.5})) ? 0 : 1;
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Level) == 1 && sizeof(T) == 4) {
    unsigned level;
    asm("cvt.rni.sat.u8.f32 %0, %1;" : "=r"(level) : "f"(value));
    return static_cast<Level>(level);
  }
#endif
  return static_cast<Level>(static_cast<int>(std::rint(smaller(value > 0 ? value : 0, kTop))));
}

struct Target {
  void* data = nullptr;
  DType type = DType::kFloat32;           // uint8, uint16, or else the type in which the filter computes
  unsigned long long* clipped = nullptr;  // counts the values that rounding saturates

  [[nodiscard]] GPUKIT_PORTABLE bool rounds() const { return type == DType::kUint8 || type == DType::kUint16; }

  // `count` is the caller's own share of `clipped`.
  template <class T>
  GPUKIT_PORTABLE void store(Index index, T value, unsigned& count) const {
    if (type == DType::kUint8) {
      static_cast<std::uint8_t*>(data)[index] = to_level<std::uint8_t>(value, count);
    } else if (type == DType::kUint16) {
      static_cast<std::uint16_t*>(data)[index] = to_level<std::uint16_t>(value, count);
    } else {
      static_cast<T*>(data)[index] = value;
    }
  }

  // On a GPU, the threads of a warp that arrive together add their shares as one.
  GPUKIT_PORTABLE void add_clipped(unsigned count) const {
    if (count == 0) return;
#if __CUDA_ARCH__ >= 800
    const unsigned together = __activemask();
    count = __reduce_add_sync(together, count);
    if (static_cast<int>(threadIdx.x % 32) == __ffs(static_cast<int>(together)) - 1) atomicAdd(clipped, count);
#elif defined(__CUDA_ARCH__)
    atomicAdd(clipped, count);
#else
    __atomic_fetch_add(clipped, count, __ATOMIC_RELAXED);
#endif
  }
};

}  // namespace gpukit
