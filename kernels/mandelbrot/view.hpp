// What is to be rendered. The CPU and the GPU run the same functions on it, and are compiled to fuse no multiplication
// unless they say so. So they give the same counts.
#pragma once

#include "kernels/mandelbrot/wide.hpp"

namespace gpukit {

enum class Arithmetic : std::uint8_t { kFloat, kDouble, kPerturbation, kExtended };

struct Colour {
  float red = 0;
  float green = 0;
  float blue = 0;
};

struct Escape {
  std::uint32_t count = 0;  // the first step outside the circle of radius 2; 0 if there was none
  bool trapped = false;     // there never will be
  Plain z{};
  Plain slope{};  // of z, a pixel
};

// Many steps of an offset from the reference orbit at once: a * offset + b * position, in pixels from the centre.
template <class Number>
struct Skip {
  Number a;
  Number b;
};

struct SkipLimits {
  int radius;     // the offset's exponent must be below this
  int gain_bits;  // |a|^2 is gain * 2^gain_bits
  float gain;
};

// A skip of level l takes 2^l steps from orbit[1 + j * 2^l] on, and is entry first[l] + j.
struct Reference {
  static constexpr int kLowestLevel = 2;
  template <class Number>
  struct Table {
    const Number* orbit = nullptr;
    const Skip<Number>* skips = nullptr;
  };

  Table<Plain> plain;
  Table<Wide> wide;
  const SkipLimits* limits = nullptr;
  int levels = 0;
  int too_large_to_skip = -200;  // the exponent of an offset from which no skip is worth looking for
  int first[32] = {};
  int critical_end = 0;  // the orbit of 0 comes first...
  int start = 0;         // ...and for a Julia set, that of the centre follows
  int end = 0;
  int rim_at = -1;  // the first step so near the circle of radius 2 that doubles cannot tell the side...
  Wide rim;         // ...and |Z|^2 - 4 there
};

struct View {
  static constexpr int kStops = 8;

  Index width = 0;
  Index height = 0;
  Plain centre{};
  Wide spacing;  // between pixels
  bool julia = false;
  Plain constant{};  // of a Julia set
  std::uint32_t iterations = 0;
  Arithmetic arithmetic = Arithmetic::kDouble;
  Reference reference;

  bool coloured = false;  // three bytes a pixel, instead of a uint32 count
  bool shaded = true;
  int samples = 1;         // along each side of a pixel near the set
  Colour palette[kStops];  // a cycle
  double lowest = 0;       // a count n is coloured by pace * log(1 + (n - lowest) / spread)
  float spread = 1;
  float pace = 1;

  // In pixels from the centre, of sample `index` of a pixel's samples x samples. Their grid is sheared, so that no two
  // share a row or a column.
  [[nodiscard]] GPUKIT_PORTABLE Plain position(Index row, Index column, int index) const {
    const Plain middle{static_cast<double>(column) - static_cast<double>(width - 1) / 2,
                       static_cast<double>(height - 1) / 2 - static_cast<double>(row)};
    if (samples == 1) return middle;
    const int across = index % samples;
    const int down = index / samples;
    const double step = 1.0 / (samples * samples);
    return middle +
           Plain{(across * samples + down + 0.5) * step - 0.5, ((down + 1) * samples - across - 0.5) * step - 0.5};
  }
};

// Rows of a view, and where their pixels go.
struct Band {
  static constexpr int kTileRows = 8;
  Index first_row;
  Index rows;
  void* out;
};

// Renders `count` rows of tiles: those whose numbers are (first + i) * stride, modulo the band's.
void launch_mandelbrot(const View& view, const Band& band, Index first, Index count, Index stride, StreamHandle stream);

}  // namespace gpukit
