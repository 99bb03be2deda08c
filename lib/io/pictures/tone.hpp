// From any real array to the integer levels of a picture format. docs/formats.md gives the rules.
#pragma once

#include "lib/device/workspace.hpp"
#include "lib/model/options.hpp"

namespace gpukit::io {

// The values that become black and white.
struct ToneRange {
  double low = 0;
  double high = 100;
  bool percentiles = true;
};

ToneRange parse_tone_range(const std::string& text);

// The values at two percentiles of the finite ones.
ToneRange values_at(const Array& array, const ToneRange& percentiles, const Workers& workers);

using Colormap = std::vector<unsigned>;  // evenly spaced stops, 0xRRGGBB
const Choices<Colormap>& colormap_choices();

struct Tone {
  std::optional<ToneRange> range;
  std::optional<Colormap> colormap;
};

struct Toned {
  Array picture;  // H x W x channels
  Index clipped = 0;
};

// Takes H x W x channels. `deepest` is the format's deepest type.
Toned to_picture(Array array, const Tone& tone, DType deepest, const Workspace& host);

// The same on a card that has a Codec. Empty where the levels depend on the values, or have to be coloured.
std::optional<Toned> to_picture_on_card(Array array, const Tone& tone, DType deepest, const Workspace& workspace);

}  // namespace gpukit::io
