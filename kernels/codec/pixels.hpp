// What happens to pixels between a codec and the operations.
#pragma once

#include "kernels/common/element.hpp"
#include "kernels/common/target.hpp"

namespace gpukit {

// A pixel of the upright picture. EXIF's codes 5 to 8 are a transposition followed by what 1 to 4 do: nothing, a
// mirror, both, or a flip.
struct TurnUpright {
  int code;
  Index height;
  Index width;
  Index channels;
  const std::uint8_t* stored;
  std::uint8_t* upright;

  GPUKIT_PORTABLE void operator()(Index pixel) const {
    const int turn = (code - 1) % 4;
    const Index y = turn >= 2 ? height - 1 - pixel / width : pixel / width;
    const Index x = turn == 1 || turn == 2 ? width - 1 - pixel % width : pixel % width;
    const Index source = code > 4 ? x * height + y : y * width + x;
    for (Index c = 0; c < channels; ++c) upright[pixel * channels + c] = stored[source * channels + c];
  }
};

struct MapLevels {
  Elements values;
  double black;
  double gain;
  Target target;

  GPUKIT_PORTABLE void operator()(Index i, unsigned& clipped) const {
    target.store(i, (values[i] / 2 - black / 2) * (2 * gain), clipped);
  }
};

}  // namespace gpukit
