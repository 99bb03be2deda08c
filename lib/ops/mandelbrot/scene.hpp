#pragma once

#include <mutex>

#include "lib/ops/mandelbrot/reference.hpp"

namespace gpukit {

constexpr Index kMostPerturbedIterations = 200'000'000;

// The counts by which the last frame of a sequence spread its palette.
struct Drift {
  std::optional<double> log_zoom;
  std::array<double, 3> counts{};

  // Moves them towards a frame's own, by more the farther it has zoomed. Those vary by chance, and would flicker.
  void follow(const std::array<double, 3>& own, double own_log_zoom);
};

// A view, with what can only be found by iterating. All bands of a picture share one.
struct Scene {
  View view;  // its limit is 0 if that is to be found
  Point centre;
  Decimal zoom;
  std::optional<Point> julia;
  int accuracy = 0;  // of skips, in bits
  std::shared_ptr<Orbits> orbits;
  std::shared_ptr<Drift> drift;
  std::optional<Tables> tables;
  std::shared_ptr<std::once_flag> settled = std::make_shared<std::once_flag>();

  // Sets the limit and the spread of colours from a coarse grid of points, and makes the tables. All on the CPU, so
  // that every back end gets the same. Of several threads, one does that and the others wait for it.
  void settle(const Workspace& host) {
    std::call_once(*settled, [&] { survey(host); });
  }

  void survey(const Workspace& host);
};

// The escapes of `side` x `side` points all over the view.
std::vector<Escape> probe_on_cpu(const View& view, Index side, const Workers& workers);

void render_on_cpu(const View& view, const Band& band, const Workers& workers);

}  // namespace gpukit
