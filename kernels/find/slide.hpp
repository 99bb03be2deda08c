// Sums over every window of a picture, at a cost that does not depend on the window's size.
#pragma once

#include "kernels/common/element.hpp"

namespace gpukit {

// The sums of one Slide as the terms of the next.
template <class Terms>
struct SumsOf {
  using Value = typename Terms::Value;
  using Factor = typename Terms::Factor;
  const Value* sums;

  GPUKIT_PORTABLE Value operator[](Index i) const { return sums[i]; }
};

// Every window's sum of term k times base^(window - 1 - k), along rows or down columns. An index is one stretch of one
// line: it sums its first window, and then adds a term and drops one for each step.
template <class Terms>
struct Slide {
  using Value = typename Terms::Value;
  Terms terms;
  Value* out;
  Index lines;
  Index positions;  // along each
  Index window;
  Index line_step;  // in the terms...
  Index step;
  Index out_line_step;  // ...and in the sums
  Index out_step;
  typename Terms::Factor base;
  typename Terms::Factor power;  // base^window

  [[nodiscard]] GPUKIT_PORTABLE Index stretch() const { return larger<Index>(64, window); }
  [[nodiscard]] Index count() const { return lines * divide_up(positions, stretch()); }

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index line = index % lines;
    const Index first = index / lines * stretch();
    const auto term = [&](Index k) { return terms[line * line_step + k * step]; };
    Value sum;
    for (Index k = first; k < first + window; ++k) sum = sum * base + term(k);
    for (Index k = first; k < smaller(first + stretch(), positions); ++k) {
      if (k > first) sum = sum * base + term(k + window - 1) - term(k - 1) * power;
      out[line * out_line_step + k * out_step] = sum;
    }
  }
};

}  // namespace gpukit
