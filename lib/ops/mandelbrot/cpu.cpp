#include <algorithm>
#include <array>

#include "lib/core/vectorised.hpp"
#include "lib/ops/mandelbrot/mandelbrot.hpp"

namespace gpukit {
namespace {

// Several vectors of points at once, since each step has to wait for the one before it.
constexpr int kPoints = 16;

struct Orbits {
  double c_re[kPoints];
  double c_im[kPoints];
  double re[kPoints];
  double im[kPoints];
  double steps[kPoints];  // taken so far

  // A point that has escaped keeps its value and its count. Returns whether any has not.
  bool advance(Index count) {
    for (Index step = 0; step < count; ++step) {
#pragma GCC unroll 1
      for (int i = 0; i < kPoints; ++i) {
        const double re_squared = re[i] * re[i];
        const double im_squared = im[i] * im[i];
        const double next_im = 2 * (re[i] * im[i]) + c_im[i];
        const double next_re = re_squared - im_squared + c_re[i];
        const bool escaped = re_squared + im_squared > 4;
        re[i] = escaped ? re[i] : next_re;
        im[i] = escaped ? im[i] : next_im;
        steps[i] += escaped ? 0 : 1;
      }
    }
    bool any = false;
    for (int i = 0; i < kPoints; ++i) any |= re[i] * re[i] + im[i] * im[i] <= 4;
    return any;
  }
};

std::array<Escape, kPoints> iterate(const std::array<Complex<double>, kPoints>& points, Index limit,
                                    const Workers& workers) {
  constexpr Index kBetweenLooks = 8;
  constexpr Index kBetweenCancellations = Index{1} << 20;
  Orbits orbits{};
  for (int i = 0; i < kPoints; ++i) {
    // A known interior point is parked outside, as one that has run to the limit.
    const bool interior = in_main_bulbs(points.at(i));
    orbits.re[i] = orbits.c_re[i] = interior ? 3 : points.at(i).re;
    orbits.im[i] = orbits.c_im[i] = points.at(i).im;
    orbits.steps[i] = interior ? static_cast<double>(limit) : 0;
  }
  bool any = true;
  for (Index done = 0; any && done < limit;) {
    workers.check_cancelled();
    vectorised([&] {
      for (const Index end = std::min(limit, done + kBetweenCancellations); any && done < end; done += kBetweenLooks) {
        any = orbits.advance(std::min(kBetweenLooks, end - done));
      }
    });
  }
  std::array<Escape, kPoints> escapes{};
  for (int i = 0; i < kPoints; ++i) {
    const auto steps = static_cast<Index>(orbits.steps[i]);
    escapes.at(i) = {static_cast<std::uint32_t>(steps < limit ? steps + 1 : 0), {orbits.re[i], orbits.im[i]}};
  }
  return escapes;
}

void render_run(const View& view, Index row, Index left, void* out, const Workers& workers) {
  const Index count = std::min<Index>(kPoints, view.width - left);
  const Index first = row * view.width + left;
  std::array<Colour, kPoints> sums{};
  for (int sample = 0; sample < view.samples * view.samples; ++sample) {
    std::array<Complex<double>, kPoints> points{};
    for (Index i = 0; i < count; ++i) points.at(i) = view.point(row, left + i, sample);
    const auto escapes = iterate(points, view.iterations, workers);
    for (Index i = 0; i < count; ++i) {
      if (view.coloured) {
        view.shade(points.at(i), escapes.at(i), sums.at(i));
      } else {
        static_cast<std::uint32_t*>(out)[first + i] = escapes.at(i).count;
      }
    }
  }
  for (Index i = 0; view.coloured && i < count; ++i)
    view.store(sums.at(i), static_cast<std::uint8_t*>(out) + 3 * (first + i));
}

}  // namespace

void render_on_cpu(const View& view, void* out, const Workers& workers) {
  const Index across = divide_up(view.width, kPoints);
  workers.for_ranges(view.height * across, 64, [&](Index begin, Index end) {
    for (Index run = begin; run < end; ++run) render_run(view, run / across, run % across * kPoints, out, workers);
  });
}

}  // namespace gpukit
