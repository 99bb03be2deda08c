// A short-time transform around any other transform of rows: the steps before and after, each a function of one index.
// They take `count` columns of the result from `first` on, where a column is one channel of one frame.
#pragma once

#include "kernels/fft/stages.hpp"

namespace gpukit {

template <class T>
struct CutFrames {
  const T* in;
  bool complex_in;
  const T* window;
  Index length;
  Index hop;
  Index channels;
  Index first;
  Complex<T>* rows;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index column = first + i / length;
    const Index at = (column / channels * hop + i % length) * channels + column % channels;
    rows[i] = (complex_in ? Complex<T>{in[2 * at], in[2 * at + 1]} : Complex<T>{in[at], 0}) * window[i % length];
  }
};

// Neighbouring indices take a few neighbouring columns, so that both reads and writes use whole sectors.
template <class T>
struct PlaceFrames {
  static constexpr Index kTogether = 8;
  const Complex<T>* rows;
  Index length;
  Index bins;
  Index first;
  Index count;
  Index columns;
  FftPart part;
  void* out;

  [[nodiscard]] Index indices() const { return divide_up(count, kTogether) * kTogether * bins; }

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index row = i / kTogether / bins * kTogether + i % kTogether;
    const Index bin = i / kTogether % bins;
    if (row < count) store_part(out, bin * columns + first + row, rows[row * length + bin], part);
  }
};

}  // namespace gpukit
