// Moves several lines of an array into the lanes of vectors and back, so that code for one line serves all of them at
// once. Call these inside vectorised().
#pragma once

#include <cstring>

#include "kernels/common/portable.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {

// One line for each lane. Element j of a line lies at `starts[lane] + j * step`.
template <class T>
struct LineGroup {
  static constexpr int kLanes = Simd<T>::kLanes;
  Index starts[kLanes];  // lanes past `used` repeat the last line
  Index step;
  int used;

  // Lines `first` and following, as far as there are `count`.
  template <class StartOf>
  LineGroup(Index first, Index count, Index any_step, const StartOf& start_of)
      : step(any_step), used(static_cast<int>(smaller<Index>(kLanes, count - first))) {
    for (int lane = 0; lane < kLanes; ++lane) starts[lane] = start_of(first + smaller(lane, used - 1));
  }

  [[nodiscard]] bool side_by_side() const {
    bool all = true;
    for (int lane = 1; lane < kLanes; ++lane) all &= starts[lane] == starts[0] + lane;
    return all;
  }
};

namespace lanes {

template <class T>
using Vector = typename Simd<T>::Vector;

// Exchanges rows and columns of a square of values.
inline void transpose(Vector<float> (&v)[8]) {
  Vector<float> pairs[8];
  Vector<float> fours[8];
  for (int i = 0; i < 8; i += 2) {
    pairs[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    pairs[i + 1] = __builtin_shufflevector(v[i], v[i + 1], 2, 10, 3, 11, 6, 14, 7, 15);
  }
  for (int i = 0; i < 4; ++i) {
    const int from = i / 2 * 4 + i % 2;
    fours[2 * i] = __builtin_shufflevector(pairs[from], pairs[from + 2], 0, 1, 8, 9, 4, 5, 12, 13);
    fours[2 * i + 1] = __builtin_shufflevector(pairs[from], pairs[from + 2], 2, 3, 10, 11, 6, 7, 14, 15);
  }
  for (int i = 0; i < 4; ++i) {
    v[i] = __builtin_shufflevector(fours[i], fours[i + 4], 0, 1, 2, 3, 8, 9, 10, 11);
    v[i + 4] = __builtin_shufflevector(fours[i], fours[i + 4], 4, 5, 6, 7, 12, 13, 14, 15);
  }
}

inline void transpose(Vector<double> (&v)[4]) {
  Vector<double> pairs[4];
  for (int i = 0; i < 4; i += 2) {
    pairs[i] = __builtin_shufflevector(v[i], v[i + 1], 0, 4, 2, 6);
    pairs[i + 1] = __builtin_shufflevector(v[i], v[i + 1], 1, 5, 3, 7);
  }
  for (int i = 0; i < 2; ++i) {
    v[i] = __builtin_shufflevector(pairs[i], pairs[i + 2], 0, 1, 4, 5);
    v[i + 2] = __builtin_shufflevector(pairs[i], pairs[i + 2], 2, 3, 6, 7);
  }
}

constexpr Index kPrefetchedRows = 12;  // the hardware does not foresee long strides

}  // namespace lanes

// Reads `count` elements of each line. An element is kParts values (2 if complex), and each part gets its own vector.
template <int kParts, class T>
void load_lanes(const T* __restrict data, const LineGroup<T>& lines, Index count, lanes::Vector<T>* __restrict out) {
  constexpr int kLanes = Simd<T>::kLanes;
  Index j = 0;
  if (lines.step == 1) {
    for (; (j * kParts) + kLanes <= count * kParts; j += kLanes / kParts) {
      lanes::Vector<T> square[kLanes];
      for (int lane = 0; lane < kLanes; ++lane)
        std::memcpy(&square[lane], data + (lines.starts[lane] + j) * kParts, sizeof square[lane]);
      lanes::transpose(square);
      for (int i = 0; i < kLanes; ++i) out[j * kParts + i] = square[i];
    }
  } else if (lines.side_by_side()) {
    for (; j < count; ++j) {
      const T* const row = data + (lines.starts[0] + j * lines.step) * kParts;
      if (j + lanes::kPrefetchedRows < count) {
        __builtin_prefetch(row + lanes::kPrefetchedRows * lines.step * kParts);
        __builtin_prefetch(row + (lanes::kPrefetchedRows * lines.step + kLanes - 1) * kParts);
      }
      T parts[kParts][kLanes];
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int part = 0; part < kParts; ++part) parts[part][lane] = row[lane * kParts + part];
      }
      for (int part = 0; part < kParts; ++part) std::memcpy(&out[j * kParts + part], parts[part], sizeof parts[part]);
    }
  }
  for (; j < count; ++j) {
    for (int lane = 0; lane < kLanes; ++lane) {
      for (int part = 0; part < kParts; ++part)
        out[j * kParts + part][lane] = data[(lines.starts[lane] + j * lines.step) * kParts + part];
    }
  }
}

// The reverse of load_lanes. Lanes that repeat a line must hold the same values as its own.
template <int kParts, class T>
void store_lanes(const lanes::Vector<T>* __restrict in, const LineGroup<T>& lines, Index count, T* __restrict data) {
  constexpr int kLanes = Simd<T>::kLanes;
  Index j = 0;
  if (lines.step == 1) {
    for (; (j * kParts) + kLanes <= count * kParts; j += kLanes / kParts) {
      lanes::Vector<T> square[kLanes];
      for (int i = 0; i < kLanes; ++i) square[i] = in[j * kParts + i];
      lanes::transpose(square);
      for (int lane = 0; lane < kLanes; ++lane)
        std::memcpy(data + (lines.starts[lane] + j) * kParts, &square[lane], sizeof square[lane]);
    }
  } else if (lines.side_by_side()) {
    for (; j < count; ++j) {
      T* const row = data + (lines.starts[0] + j * lines.step) * kParts;
      if (j + lanes::kPrefetchedRows < count) {
        __builtin_prefetch(row + lanes::kPrefetchedRows * lines.step * kParts, 1);
        __builtin_prefetch(row + (lanes::kPrefetchedRows * lines.step + kLanes - 1) * kParts, 1);
      }
      T parts[kParts][kLanes];
      for (int part = 0; part < kParts; ++part) std::memcpy(parts[part], &in[j * kParts + part], sizeof parts[part]);
      for (int lane = 0; lane < kLanes; ++lane) {
        for (int part = 0; part < kParts; ++part) row[lane * kParts + part] = parts[part][lane];
      }
    }
  }
  for (; j < count; ++j) {
    for (int lane = 0; lane < lines.used; ++lane) {
      for (int part = 0; part < kParts; ++part)
        data[(lines.starts[lane] + j * lines.step) * kParts + part] = in[j * kParts + part][lane];
    }
  }
}

}  // namespace gpukit
