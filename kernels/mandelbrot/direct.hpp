// z <- z^2 + c itself, for views that a float or a double resolves.
#pragma once

#include "kernels/mandelbrot/view.hpp"

namespace gpukit {

// The main cardioid and the disc beside it hold most of the interior, and have closed forms.
GPUKIT_PORTABLE bool in_main_bulbs(Plain c) {
  const double x = c.re - 0.25;
  const double q = x * x + c.im * c.im;
  return q * (q + x) < 0.25 * c.im * c.im || (c.re + 1) * (c.re + 1) + c.im * c.im < 0.0625;
}

// kLanes points side by side, for a CPU's vector unit. They take kBlock steps between looks, and a point that turns out
// to have escaped takes those again one by one. One that repeats a value exactly is trapped, by Brent's method.
template <class Real, bool kSlope, int kLanes>
class DirectOrbits {
 public:
  GPUKIT_PORTABLE DirectOrbits(const View& view, const Plain (&positions)[kLanes], const bool (&wanted)[kLanes]) {
    const double spacing = narrow(view.spacing).re;
    pixel_ = view.julia ? 0 : static_cast<Real>(spacing);
    for (int i = 0; i < kLanes; ++i) {
      const Plain point = view.centre + positions[i] * spacing;
      c_re_[i] = static_cast<Real>(view.julia ? view.constant.re : point.re);
      c_im_[i] = static_cast<Real>(view.julia ? view.constant.im : point.im);
      seen_re_[i] = re_[i] = view.julia ? static_cast<Real>(point.re) : 0;
      seen_im_[i] = im_[i] = view.julia ? static_cast<Real>(point.im) : 0;
      slope_re_[i] = view.julia ? static_cast<Real>(spacing) : 0;
      state_[i] = !wanted[i] || (!view.julia && in_main_bulbs(point)) ? kTrapped : kRunning;
    }
  }

  template <class Pause>
  GPUKIT_PORTABLE void iterate(std::uint32_t limit, Escape (&escapes)[kLanes], const Pause& pause) {
    for (std::uint32_t block = 1; block <= limit / kBlock && any_running(); ++block) {
      advance(block);
      for (int i = 0; i < kLanes && (block & (block - 1)) == 0; ++i) seen_re_[i] = re_[i], seen_im_[i] = im_[i];
      if (block % (1 << 17) == 0) pause();
    }
    for (int i = 0; i < kLanes; ++i) escapes[i] = state_[i] == kTrapped ? Escape{0, true} : finish(i, limit);
  }

 private:
  static constexpr int kBlock = 8;
  enum State : std::uint8_t { kRunning, kLeaving, kTrapped };

  struct Point {
    Real re, im, slope_re, slope_im;

    [[nodiscard]] GPUKIT_PORTABLE bool inside() const { return std::fma(re, re, im * im) <= 4; }
  };

  [[nodiscard]] GPUKIT_PORTABLE Point step(Point p, int i) const {
    const Real twice_re = p.re + p.re;
    const Real twice_im = p.im + p.im;
    return {std::fma(p.re, p.re, std::fma(-p.im, p.im, c_re_[i])), std::fma(twice_re, p.im, c_im_[i]),
            kSlope ? std::fma(twice_re, p.slope_re, std::fma(-twice_im, p.slope_im, pixel_)) : 0,
            kSlope ? std::fma(twice_re, p.slope_im, twice_im * p.slope_re) : 0};
  }

  [[nodiscard]] GPUKIT_PORTABLE bool any_running() const {
    int running = 0;
    for (int i = 0; i < kLanes; ++i) running += state_[i] == kRunning ? 1 : 0;
    return running > 0;
  }

  // The arithmetic has a loop to itself, without branches, so that it is vectorised.
  GPUKIT_PORTABLE void advance(std::uint32_t block) {
    Real next[4][kLanes];
    for (int i = 0; i < kLanes; ++i) {
      const auto twice = [&](Point p) { return step(step(p, i), i); };
      const Point p = twice(twice(twice(twice({re_[i], im_[i], slope_re_[i], slope_im_[i]}))));
      next[0][i] = p.re, next[1][i] = p.im, next[2][i] = p.slope_re, next[3][i] = p.slope_im;
    }
    for (int i = 0; i < kLanes; ++i) {
      const Point p{next[0][i], next[1][i], next[2][i], next[3][i]};
      if (state_[i] != kRunning) continue;
      if (!p.inside()) {
        state_[i] = kLeaving;
        continue;
      }
      if (p.re == seen_re_[i] && p.im == seen_im_[i]) state_[i] = kTrapped;
      re_[i] = p.re, im_[i] = p.im, slope_re_[i] = p.slope_re, slope_im_[i] = p.slope_im;
      blocks_[i] = block;
    }
  }

  [[nodiscard]] GPUKIT_PORTABLE Escape finish(int i, std::uint32_t limit) const {
    Point p{re_[i], im_[i], slope_re_[i], slope_im_[i]};
    for (std::uint32_t n = blocks_[i] * kBlock; n < limit; ++n) {
      p = step(p, i);
      if (!p.inside()) return {n + 1, false, {p.re, p.im}, {p.slope_re, p.slope_im}};
    }
    return {};
  }

  Real pixel_;
  Real c_re_[kLanes]{}, c_im_[kLanes]{}, re_[kLanes]{}, im_[kLanes]{};
  Real slope_re_[kLanes]{}, slope_im_[kLanes]{}, seen_re_[kLanes]{}, seen_im_[kLanes]{};
  State state_[kLanes]{};
  std::uint32_t blocks_[kLanes]{};
};

}  // namespace gpukit
