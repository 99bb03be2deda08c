// The one orbit that is computed in full precision, and the tables that pixels follow it by.
#pragma once

#include <thread>

#include "kernels/mandelbrot/view.hpp"
#include "lib/device/workspace.hpp"
#include "lib/ops/mandelbrot/location.hpp"

namespace gpukit {

// Grows on demand, so that a sequence's frames and the search for a limit share it.
class Orbit {
 public:
  Orbit(const Point& start, const Point& c, Index bits);

  // Begins on a thread of its own, so that the time in which a GPU starts is not lost.
  void begin(Index limit);

  // Up to step `limit`, or to its first escape.
  const std::vector<Wide>& values(Index limit, const Workspace& workspace);

  // As Reference has them.
  int rim_at = -1;
  Wide rim;

 private:
  bool grow(Index limit);

  mpf_class re_, im_, c_re_, c_im_, sum_, difference_;
  std::vector<Wide> values_;
  std::jthread head_start_;
};

struct Orbits {
  Orbits(const Point& centre, const std::optional<Point>& julia, Index bits);

  Orbit critical;
  std::optional<Orbit> of_centre;  // for a Julia set
};

class Tables {
 public:
  // A skip may neglect terms of 2^-accuracy of those that it keeps. 0 is for no skips.
  Tables(Orbits& orbits, const View& view, int accuracy, const Workspace& workspace);

  // Its arrays are these, or on a card copies that `owners` keeps.
  [[nodiscard]] Reference placed(const Workspace& workspace, std::vector<std::shared_ptr<void>>& owners) const;

 private:
  void add_skips(const View& view, int accuracy, const Workers& workers);

  Reference reference_;
  std::vector<Wide> wide_orbit_;
  std::vector<Plain> plain_orbit_;
  std::vector<Skip<Wide>> wide_skips_;
  std::vector<Skip<Plain>> plain_skips_;
  std::vector<SkipLimits> limits_;
};

}  // namespace gpukit
