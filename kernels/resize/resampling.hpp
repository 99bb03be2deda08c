// Resizing, one axis at a time. Each output is a weighted sum of a run of inputs, by a table that the host makes.
#pragma once

#include "kernels/common/target.hpp"

namespace gpukit {

struct TapRun {
  Index first;  // input
  Index count;
  Index weights;  // where its own start in the table
};

// The array is seen as outer x length x inner, and its middle axis changes from `length` to `out_length`.
template <class Sample>
struct Resample {
  using T = Filtered<Sample>;
  Index length;
  Index out_length;
  Index inner;
  const TapRun* runs;
  const T* weights;
  const Sample* in;
  Target target;

  GPUKIT_PORTABLE void operator()(Index index, unsigned& clipped) const {
    const Index line = index / inner;
    const Index outer = line / out_length;
    const TapRun run = runs[line - outer * out_length];
    const Sample* const samples = in + (outer * length + run.first - line) * inner + index;
    T sum = 0;
    for (Index k = 0; k < run.count; ++k) sum += weights[run.weights + k] * samples[k * inner];
    target.store(index, sum, clipped);
  }
};

}  // namespace gpukit
