#pragma once

#include <functional>
#include <string>

#include "kernels/common/portable.hpp"

namespace gpukit::io {

constexpr int kLetterSize = 15;  // pixels
constexpr Index kHalfDigit = 5;  // from the baseline to the middle

struct Label {
  std::string text;  // UTF-8
  Index x;
  Index y;              // of the text's middle
  double anchor = 0.5;  // the share of the text that lies before that point
  bool upwards = false;
};

// Its code points. Those that XML does not allow, such as control characters, become spaces.
std::wstring letters_in(const std::string& text);

// In pixels.
Index width_of(const std::string& text);

// Cut short with an ellipsis, if it is wider.
std::string fitted_to_width(const std::string& text, Index width);

// Calls ink(x, y, share that is covered) for each pixel of the letters.
void for_lettered_pixels(const Label& label, const std::function<void(Index, Index, double)>& ink);

}  // namespace gpukit::io
