// A reordering of axes, reduced to the movement of bytes.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

struct Permutation {
  int element_bytes = 0;
  bool conjugate = false;
  int rank = 0;
  Index extent[kMaxRank] = {};  // of the output's axes
  Index stride[kMaxRank] = {};  // of the same axes in the input

  [[nodiscard]] GPUKIT_PORTABLE Index count() const {
    Index product = 1;
    for (int axis = 0; axis < rank; ++axis) product *= extent[axis];
    return product;
  }

  [[nodiscard]] bool moves_last_axis() const { return stride[rank - 1] != 1; }

  // The input element that lands at `index`.
  [[nodiscard]] GPUKIT_PORTABLE Index source(Index index) const {
    Index offset = 0;
    for (int axis = rank - 1; axis > 0; --axis) {
      offset += index % extent[axis] * stride[axis];
      index /= extent[axis];
    }
    return offset + index * stride[0];
  }
};

// A permutation that moves the last axis is `count` matrix transpositions: of rows x columns, to columns x rows.
struct Planes {
  struct Offsets {
    Index from;
    Index to;
  };

  Index count = 1;
  Index rows;
  Index columns = 1;
  Index in_pitch;
  Index out_pitch = 1;
  int others = 0;  // the remaining axes, last first
  Index extent[kMaxRank] = {};
  Offsets stride[kMaxRank] = {};

  explicit Planes(const Permutation& p) : rows(p.extent[p.rank - 1]), in_pitch(p.stride[p.rank - 1]) {
    Index out_stride = rows;
    for (int axis = p.rank - 2; axis >= 0; --axis) {
      if (p.stride[axis] == 1) {
        columns = p.extent[axis];
        out_pitch = out_stride;
      } else {
        extent[others] = p.extent[axis];
        stride[others++] = {p.stride[axis], out_stride};
        count *= p.extent[axis];
      }
      out_stride *= p.extent[axis];
    }
  }

  [[nodiscard]] GPUKIT_PORTABLE Offsets offsets(Index plane) const {
    Offsets result{0, 0};
    for (int axis = 0; axis < others; ++axis) {
      const Index position = plane % extent[axis];
      result = {result.from + position * stride[axis].from, result.to + position * stride[axis].to};
      plane /= extent[axis];
    }
    return result;
  }
};

template <class T>
struct Triple {
  T values[3];
};

// The sizes of numbers, and of pixels with three channels.
constexpr bool is_element_size(Index bytes) {
  return (bytes >= 1 && bytes <= 4) || bytes == 6 || bytes == 8 || bytes == 12 || bytes == 16;
}

// Calls `function` with a type of that size. Those of 8 and 16 bytes are complex, so that they can be conjugated.
template <class Function>
void visit_element(int bytes, Function&& function) {
  switch (bytes) {
    case 1: return function(std::uint8_t{});
    case 2: return function(std::uint16_t{});
    case 3: return function(Triple<std::uint8_t>{});
    case 4: return function(std::uint32_t{});
    case 6: return function(Triple<std::uint16_t>{});
    case 8: return function(Complex<float>{});
    case 12: return function(Triple<std::uint32_t>{});
    default: return function(Complex<double>{});
  }
}

void launch_naive_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream);

void launch_tiled_transpose(const Permutation& permutation, const void* in, void* out, StreamHandle stream);

}  // namespace gpukit
