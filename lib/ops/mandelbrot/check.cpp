// The share of pixels that differ from plain iteration in full precision. Some must: near the set, a count depends on
// every rounding. In a picture, a pixel must be black if its first sample and all others stay, and coloured if that
// escapes.
#include <atomic>

#include "lib/arrays/comparison.hpp"
#include "lib/ops/mandelbrot/mandelbrot.hpp"

namespace gpukit {
namespace {

// 0 for a point that stays.
template <class Real>
Index escape_count(Real re, Real im, const Real& c_re, const Real& c_im, Index limit, const Workers& workers) {
  Real re_squared = re * re;
  Real im_squared = im * im;
  for (Index n = 1; n <= limit; ++n) {
    im = 2 * re * im + c_im;
    re = re_squared - im_squared + c_re;
    re_squared = re * re;
    im_squared = im * im;
    if (re_squared + im_squared > 4) return n;
    if (n % 4096 == 0) workers.check_cancelled();
  }
  return 0;
}

}  // namespace

Check MandelbrotProblem::check(Inputs /*originals*/, const Array& result, const Workers& workers) const {
  const Scene& scene = *scene_;
  const View& view = scene.view;
  // Squares of a pixel's size matter where an orbit starts near 0, or on the circle.
  const bool squares = scene.julia || norm_of(view.centre) > 3.999;
  const Index bits = 128 + static_cast<Index>((squares ? 6.66 : 3.33) * std::max(scene.zoom.log10(), 0.0));
  const mpf_class spacing(4 / (scene.zoom.exact(bits) * static_cast<double>(view.height)), bits);
  const std::array centre{scene.centre[0].exact(bits), scene.centre[1].exact(bits)};
  // Doubles are enough for a shallow view, and quick enough for all its pixels. A deep one can only be sampled.
  constexpr double kShallowSpacing = 1e-7;
  const Index pixels = view.width * rows_;
  const bool shallow =
      spacing > kShallowSpacing && static_cast<double>(view.width * view.height) * view.iterations <= 0x1p35;
  const auto count_at = [&](Index pixel, int sample) -> Index {
    const Plain shift = view.position(0, 0, sample) -
                        Plain{static_cast<double>(1 - view.width) / 2, static_cast<double>(view.height - 1) / 2};
    const Index row = first_row_ + pixel / view.width;
    const double right = static_cast<double>(pixel % view.width) - static_cast<double>(view.width - 1) / 2 + shift.re;
    const double down = static_cast<double>(row) - static_cast<double>(view.height - 1) / 2 - shift.im;
    const mpf_class x(centre[0] + spacing * right, bits);
    const mpf_class y(centre[1] - spacing * down, bits);
    const mpf_class c_re = scene.julia ? (*scene.julia)[0].exact(bits) : x;
    const mpf_class c_im = scene.julia ? (*scene.julia)[1].exact(bits) : y;
    const mpf_class re(scene.julia ? x : 0, bits);
    const mpf_class im(scene.julia ? y : 0, bits);
    if (shallow) return escape_count(re.get_d(), im.get_d(), c_re.get_d(), c_im.get_d(), view.iterations, workers);
    return escape_count(re, im, c_re, c_im, view.iterations, workers);
  };

  const Index checked =
      shallow ? pixels : std::min(pixels, std::clamp<Index>(400'000'000 / bits / view.iterations, 40, 1000));
  std::atomic<Index> wrong = 0;
  const auto compare = [&](Index i) {
    const Index pixel = checked == pixels
                            ? i
                            : static_cast<Index>(std::fmod(static_cast<double>(i) * 0.6180339887498949, 1) *
                                                 static_cast<double>(pixels));
    Index count = count_at(pixel, 0);
    if (!view.coloured) {
      wrong += std::abs(result.at(pixel).re - static_cast<double>(count)) > 0.01 * static_cast<double>(count) ? 1 : 0;
      return;
    }
    const bool black = result.at(3 * pixel).re + result.at(3 * pixel + 1).re + result.at(3 * pixel + 2).re == 0;
    for (int sample = 1; !black && count == 0 && sample < view.samples * view.samples; ++sample)
      count = count_at(pixel, sample);
    wrong += black == (count > 0) ? 1 : 0;
  };
  workers.for_ranges(checked, shallow ? 256 : 1, [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) compare(i);
  });
  // A shallow view with a low limit has no such pixels to speak of.
  const bool chaotic = view.iterations > 200 || view.arithmetic != Arithmetic::kDouble;
  return {static_cast<double>(wrong) / static_cast<double>(checked), chaotic ? 0.1 : 0.002,
          checked * (view.coloured ? 3 : 1)};
}

}  // namespace gpukit
