// Counts must equal those of the plain iteration. In a picture, a pixel must be black if none of its samples escapes,
// and coloured if all do.
#include "lib/core/comparison.hpp"
#include "lib/ops/mandelbrot/mandelbrot.hpp"

namespace gpukit {
namespace {

Index escape_count(Exact c, Index limit) {
  Exact z = 0;
  for (Index n = 1; n <= limit; ++n) {
    z = z * z + c;
    if (z.real() * z.real() + z.imag() * z.imag() > 4) return n;
  }
  return 0;
}

}  // namespace

Check MandelbrotProblem::check(Inputs /*originals*/, const Array& result, const Workers& workers) const {
  const View& v = view_;
  const auto offset = [&](Index position, Index size, int sample) {
    return (static_cast<double>(position) - static_cast<double>(size - 1) / 2 + ((sample + 0.5) / v.samples - 0.5)) *
           v.spacing;
  };
  const auto error_at = [&](Index pixel) {
    int escaped = 0;
    Index count = 0;
    for (int i = 0; i < v.samples; ++i) {
      for (int j = 0; j < v.samples; ++j) {
        count = escape_count(
            {v.centre.re + offset(pixel % v.width, v.width, j), v.centre.im - offset(pixel / v.width, v.height, i)},
            v.iterations);
        escaped += count > 0 ? 1 : 0;
      }
    }
    if (!v.coloured) return std::abs(result.at(pixel).re - static_cast<double>(count));
    const bool black = result.at(3 * pixel).re + result.at(3 * pixel + 1).re + result.at(3 * pixel + 2).re == 0;
    return (escaped == 0 && !black) || (escaped == v.samples * v.samples && black) ? 1.0 : 0.0;
  };
  return {
      worst_error(v.width * v.height, static_cast<double>(v.iterations) * v.samples * v.samples / 4, workers, error_at),
      0};
}

}  // namespace gpukit
