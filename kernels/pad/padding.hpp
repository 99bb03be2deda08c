#pragma once

#include "kernels/common/number.hpp"
#include "kernels/common/stencil.hpp"

namespace gpukit {

// Fills one box of a padded array. An index stands for up to `run` elements along the last axis.
struct Padding {
  struct Axis {
    Index extent;     // of the box
    Index first;      // the box's first position, counted from the array's own first element; negative in the margin
    Index size;       // of the array before padding
    Index held_from;  // `from` holds the array's positions from this one on...
    Index stride;     // ...so many elements apart
  };
  using Word = Complex<std::uint64_t>;  // the widest element

  const std::byte* from;
  std::byte* to;
  int element_bytes;
  int rank;
  Axis axes[kMaxRank];
  Border border;
  Word fill;  // its first bytes are the element
  Index run;

  [[nodiscard]] GPUKIT_PORTABLE Index runs_in_row() const { return divide_up(axes[rank - 1].extent, run); }

  GPUKIT_PORTABLE void operator()(Index index) const {
    switch (element_bytes) {
      case 1: return copy(index, static_cast<std::uint8_t>(fill.re));
      case 2: return copy(index, static_cast<std::uint16_t>(fill.re));
      case 4: return copy(index, static_cast<std::uint32_t>(fill.re));
      case 8: return copy(index, fill.re);
      default: return copy(index, fill);
    }
  }

 private:
  // The offset in `from` of a position in the box, along one axis; kOutside where the fill value stands.
  [[nodiscard]] GPUKIT_PORTABLE Index offset_of(const Axis& axis, Index position) const {
    const Index source = border_index(axis.first + position, axis.size, border);
    if (source == kOutside) return kOutside;
    return (source - axis.held_from + (source < axis.held_from ? axis.size : 0)) * axis.stride;
  }

  template <class Element>
  GPUKIT_PORTABLE void copy(Index index, Element outside) const {
    const Axis last = axes[rank - 1];
    const Index row = index / runs_in_row();
    const Index begin = (index - row * runs_in_row()) * run;
    // Find the row that this one is a copy of.
    Index row_start = 0;
    Index rest = row;
    for (int axis = rank - 2; axis >= 0 && row_start != kOutside; rest /= axes[axis--].extent) {
      const Index offset = offset_of(axes[axis], rest % axes[axis].extent);
      row_start = offset == kOutside ? kOutside : row_start + offset;
    }
    // Copy a run of it.
    Element* const out = reinterpret_cast<Element*>(to) + row * last.extent;
    for (Index i = begin; i < smaller(begin + run, last.extent); ++i) {
      const Index offset = row_start == kOutside ? kOutside : offset_of(last, i);
      out[i] = offset == kOutside ? outside : reinterpret_cast<const Element*>(from)[row_start + offset];
    }
  }
};

}  // namespace gpukit
