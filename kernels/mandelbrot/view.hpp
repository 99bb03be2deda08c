// Where a pixel lies and how it is coloured. The CPU and the GPU run the same functions.
// Files that iterate are compiled without fused multiply-add, so that every back end gives the same counts.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

struct Colour {
  float red = 0;
  float green = 0;
  float blue = 0;
};

// An orbit's first value outside the circle of radius 2, and its step. A count of 0 means that there was none.
struct Escape {
  std::uint32_t count;
  Complex<double> z;
};

struct View {
  static constexpr int kStops = 6;

  Index width = 0;
  Index height = 0;
  Complex<double> centre{};
  double spacing = 0;  // between pixels
  std::uint32_t iterations = 0;
  bool coloured = false;   // three bytes a pixel, instead of a uint32 count
  int samples = 1;         // along each side of a coloured pixel
  Colour palette[kStops];  // a cycle

  // Sample `index` of a pixel's samples x samples.
  [[nodiscard]] GPUKIT_PORTABLE Complex<double> point(Index row, Index column, int index) const {
    const int sample_row = index / samples;
    const double down = (sample_row + 0.5) / samples - 0.5;
    const double across = (index % samples + 0.5) / samples - 0.5;
    return {centre.re + (static_cast<double>(column) - static_cast<double>(width - 1) / 2 + across) * spacing,
            centre.im - (static_cast<double>(row) - static_cast<double>(height - 1) / 2 + down) * spacing};
  }

  // Adds a sample's colour to `sum`, squared, so that samples mix roughly as light does.
  GPUKIT_PORTABLE void shade(Complex<double> c, Escape escape, Colour& sum) const {
    if (escape.count == 0) return;
    // Far from the set, the logarithm of log |z| rises by 1 a step, which gives a count without steps in it.
    auto steps = static_cast<float>(escape.count);
    for (int extra = 0; extra < 32 && squared_magnitude(escape.z) < 1e6; ++extra) {
      escape.z = escape.z * escape.z + c;
      steps += 1;
    }
    const auto size = static_cast<float>(smaller(squared_magnitude(escape.z), 1e30));
    const float smooth = larger(steps + 1 - std::log2(std::log2(size)), 0.0F);
    // Counts climb ever faster towards the set; the root and the logarithm keep the bands wide.
    const float position = std::log(1 + smooth / 4) + std::sqrt(smooth) / 8;
    const float blend = position - std::floor(position);
    const Colour& from = palette[static_cast<int>(position) % kStops];
    const Colour& to = palette[(static_cast<int>(position) + 1) % kStops];
    const auto light = [blend](float a, float b) { return (a + (b - a) * blend) * (a + (b - a) * blend); };
    sum = {sum.red + light(from.red, to.red), sum.green + light(from.green, to.green),
           sum.blue + light(from.blue, to.blue)};
  }

  GPUKIT_PORTABLE void store(Colour sum, std::uint8_t* pixel) const {
    const auto level = [this](float light) {
      return static_cast<std::uint8_t>(std::rint(std::sqrt(light / static_cast<float>(samples * samples))));
    };
    pixel[0] = level(sum.red);
    pixel[1] = level(sum.green);
    pixel[2] = level(sum.blue);
  }
};

// The main cardioid and the disc beside it hold most of the interior, and have closed forms.
GPUKIT_PORTABLE bool in_main_bulbs(Complex<double> c) {
  const double x = c.re - 0.25;
  const double q = x * x + c.im * c.im;
  return q * (q + x) < 0.25 * c.im * c.im || (c.re + 1) * (c.re + 1) + c.im * c.im < 0.0625;
}

// Renders `rows` rows from `first_row` on.
void launch_mandelbrot(const View& view, Index first_row, Index rows, void* out, StreamHandle stream);

}  // namespace gpukit
