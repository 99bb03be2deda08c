// One launch for the same pass of several jobs. A launch costs more than a pass over a small picture does.
#pragma once

#include <cstddef>

#include "kernels/common/for_each.hpp"

namespace gpukit {

// The calls function(0) to function(count - 1), kept to be made later.
struct HeldPass {
  using Launch = void (*)(const HeldPass* const* passes, int count, StreamHandle stream);

  Launch launch;  // launch_together for the function's type
  Index count;
  std::byte function[256];
};

// A .cu file instantiates it for each function it is used with.
template <class Function>
void launch_together(const HeldPass* const* passes, int count, StreamHandle stream);

// A copy as a pass. Either end may be pinned host memory. An index is a piece.
struct CopyBytes {
  struct alignas(16) Piece {
    std::uint8_t bytes[16];
  };

  std::uint8_t* to;
  const std::uint8_t* from;  // null for zeros
  Index bytes;

  [[nodiscard]] Index pieces() const { return divide_up(bytes, sizeof(Piece)); }

  GPUKIT_PORTABLE void operator()(Index piece) const {
    constexpr Index kSize = sizeof(Piece);
    const Index begin = piece * kSize;
    const bool aligned = (reinterpret_cast<std::uintptr_t>(to) | reinterpret_cast<std::uintptr_t>(from)) % kSize == 0;
    if (aligned && begin + kSize <= bytes) {
      reinterpret_cast<Piece*>(to)[piece] = from != nullptr ? reinterpret_cast<const Piece*>(from)[piece] : Piece{};
      return;
    }
    for (Index i = begin; i < smaller(bytes, begin + kSize); ++i) to[i] = from != nullptr ? from[i] : 0;
  }
};

}  // namespace gpukit
