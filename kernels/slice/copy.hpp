#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

// Copies a box of words between two strided arrays. An index stands for up to `run` words along the last axis.
struct StridedCopy {
  struct Axis {
    Index extent;
    Index from;  // strides, in words
    Index to;
    const Index* list = nullptr;  // if set, a position p reads from list[p]
  };

  const std::byte* from;
  std::byte* to;
  int word;  // bytes
  int rank;
  Axis axes[kMaxRank + 1];
  Index run = 1;

  [[nodiscard]] GPUKIT_PORTABLE Index runs_in_row() const {
    return run == 1 ? axes[rank - 1].extent : divide_up(axes[rank - 1].extent, run);
  }

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index first = take(index, runs_in_row()) * run;
    Index source = 0;
    Index target = 0;
    for (int axis = rank - 2; axis >= 0; --axis) {
      const Index position = axis == 0 ? index : take(index, axes[axis].extent);
      source += (axes[axis].list != nullptr ? axes[axis].list[position] : position) * axes[axis].from;
      target += position * axes[axis].to;
    }
    switch (word) {
      case 1: return copy<std::uint8_t>(source, target, first);
      case 2: return copy<std::uint16_t>(source, target, first);
      case 4: return copy<std::uint32_t>(source, target, first);
      case 8: return copy<std::uint64_t>(source, target, first);
      default: return copy<Complex<std::uint64_t>>(source, target, first);
    }
  }

 private:
  // Divides, in 32 bits where that will do, and returns the remainder.
  static GPUKIT_PORTABLE Index take(Index& index, Index extent) {
    const Index whole = index;
    index = (whole | extent) >> 32 == 0 ? static_cast<std::uint32_t>(whole) / static_cast<std::uint32_t>(extent)
                                        : whole / extent;
    return whole - index * extent;
  }

  template <class Word>
  GPUKIT_PORTABLE void copy(Index source, Index target, Index first) const {
    const Axis last = axes[rank - 1];
    const Word* const in = reinterpret_cast<const Word*>(from) + source;
    Word* const out = reinterpret_cast<Word*>(to) + target;
    for (Index i = first, end = smaller(first + run, last.extent); i < end; ++i)
      out[i * last.to] = in[(last.list != nullptr ? last.list[i] : i) * last.from];
  }
};

}  // namespace gpukit
