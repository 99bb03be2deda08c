// Work that only tests or times a card. Each kind is a function of one index, so the host can check it.
#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

struct Exercise {
  enum Kind : std::uint8_t {
    kFill,     // a = the pattern
    kCheck,    // a against the pattern
    kCompare,  // a against b
    kTriad,    // a = b + 3 c
    kSpin,     // waits `factor` nanoseconds, and leaves the times of its start and end in a
  };
  struct alignas(16) Cell {
    std::uint64_t low;
    std::uint64_t high;
  };

  Kind kind;
  Index cells;
  Cell* a;
  std::uint64_t factor = 1;  // patterns add up as their factors do
  std::uint64_t flip = 0;
  const Cell* b = nullptr;
  const Cell* c = nullptr;
  Index* wrong = nullptr;  // set to 1 + the index of some cell that differs

  // No two cells are alike, so a wrong address shows as well as a wrong bit.
  [[nodiscard]] GPUKIT_PORTABLE Cell pattern(Index i) const {
    const std::uint64_t mixed = (static_cast<std::uint64_t>(i) + 1) * 0x9e3779b97f4a7c15U;
    return {mixed * factor ^ flip, (mixed << 32 | mixed >> 32) * factor ^ flip};
  }

  GPUKIT_PORTABLE void operator()(Index i) const {
    if (kind == kFill) {
      a[i] = pattern(i);
    } else if (kind == kTriad) {
      const Cell x = b[i];
      const Cell y = c[i];
      a[i] = {x.low + 3 * y.low, x.high + 3 * y.high};
    } else {
      const Cell found = a[i];
      const Cell expected = kind == kCheck ? pattern(i) : b[i];
      if (found.low != expected.low || found.high != expected.high) *wrong = i + 1;
    }
  }
};

void launch_exercise(const Exercise& exercise, StreamHandle stream);

}  // namespace gpukit
