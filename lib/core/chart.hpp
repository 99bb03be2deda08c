// How an array is to be drawn, with axes and labels, when it is written to a picture.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gpukit {

struct ChartAxis {
  std::string name;
  std::string unit;
  bool logarithmic = false;

  // Of an image: the value at the middle of its first cell, and from one cell to the next.
  double first = 0;
  double step = 1;
};

struct Chart {
  enum class Kind : std::uint8_t {
    kLines,  // the array is a table: x, and a column for each curve
    kPoints,
    kBars,         // a table of low, high and count
    kHeatMap,      // a matrix, with its first row at the top
    kSpectrogram,  // frequencies x frames, and perhaps x channels
  };

  Kind kind = Kind::kLines;
  std::string title;
  ChartAxis across;
  ChartAxis up;
  bool always_drawn = false;  // even in a picture format that could keep the numbers

  std::vector<std::string> curves;  // their names, which may be empty
  bool inked = false;               // in place of the table, the array has the bytes of an Ink

  // Of an image.
  std::string quantity;
  bool shows_peaks = true;  // a pixel shows the greatest of its cells, and otherwise the first
  bool two_sided = false;   // the later rows are negative frequencies
  bool decibels = false;
  double full_scale = 0;  // the level in dB of a full-scale tone, which the chart calls 0

  [[nodiscard]] bool is_image() const { return kind == Kind::kHeatMap || kind == Kind::kSpectrogram; }
};

}  // namespace gpukit
