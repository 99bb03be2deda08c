// The geometry of a filter that reads a rectangle of neighbours, and SciPy's rules for those past the edge.
#pragma once

#include "kernels/common/dtype.hpp"

namespace gpukit {

enum class Border : std::uint8_t {
  kReflect,   // b a | a b c
  kMirror,    // c b | a b c
  kNearest,   // a a | a b c
  kWrap,      // b c | a b c
  kConstant,  // k k | a b c
};

constexpr Index kOutside = -1;

// The index in [0, size) that stands for `index`, however far out it lies; kOutside where the fill value does.
GPUKIT_PORTABLE Index border_index(Index index, Index size, Border border) {
  if (index >= 0 && index < size) return index;
  if (border == Border::kConstant) return kOutside;
  if (border == Border::kNearest || size == 1) return index < 0 ? 0 : size - 1;
  const Index period = border == Border::kWrap ? size : border == Border::kReflect ? 2 * size : 2 * size - 2;
  const Index folded = modulo(index, period);
  if (folded < size) return folded;
  return border == Border::kReflect ? period - 1 - folded : period - folded;
}

// Output pixel (y, x) reads the `rows` x `columns` input pixels that start at (y + top, x + left).
// Channels are interleaved, so a row is width * channels samples and a neighbour lies `channels` samples away.
struct Stencil {
  DType sample = DType::kFloat32;
  Index height = 0;
  Index width = 0;
  Index channels = 1;
  Index out_height = 0;
  Index out_width = 0;
  Index rows = 0;
  Index columns = 0;
  Index top = 0;
  Index left = 0;
  Border border = Border::kReflect;
  double fill = 0;
  // A volume has a third axis in front of those.
  Index depth = 1;
  Index out_depth = 1;
  Index planes = 1;
  Index front = 0;

  [[nodiscard]] GPUKIT_PORTABLE constexpr Index pitch() const { return width * channels; }
  [[nodiscard]] GPUKIT_PORTABLE constexpr Index out_pitch() const { return out_width * channels; }
  [[nodiscard]] GPUKIT_PORTABLE Index source_row(Index y) const { return border_index(y, height, border); }

  // The same for a volume, whose rows are counted on from plane to plane.
  [[nodiscard]] GPUKIT_PORTABLE Index source_line(Index z, Index y) const {
    const Index plane = border_index(z, depth, border);
    const Index row = source_row(y);
    return plane == kOutside || row == kOutside ? kOutside : plane * height + row;
  }

  // As source_row, for a position counted in samples from the start of a row.
  [[nodiscard]] GPUKIT_PORTABLE Index source_sample(Index position) const {
    if (position >= 0 && position < pitch()) return position;
    const Index channel = modulo(position, channels);
    const Index x = border_index((position - channel) / channels, width, border);
    return x == kOutside ? kOutside : x * channels + channel;
  }
};

// Reads one sample in the type in which it is filtered.
template <class Sample>
struct LoadSample {
  const Sample* samples;
  GPUKIT_PORTABLE Filtered<Sample> operator()(Index i) const { return samples[i]; }
};

}  // namespace gpukit
