#pragma once

#include <string_view>

#include "lib/core/array.hpp"

namespace gpukit::io {

struct Label {
  std::string_view text;  // ASCII
  Index x;
  Index y;              // of the text's middle
  double anchor = 0.5;  // the share of the text that lies before that point
  bool upwards = false;
};

// In black, on H x W x 3 bytes. What falls outside is left out.
void draw_label(Array& picture, const Label& label);

}  // namespace gpukit::io
