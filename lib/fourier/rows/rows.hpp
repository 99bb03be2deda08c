// The host's side of gpukit's own GPU transforms.
#pragma once

#include <numbers>

#include "kernels/fft/rows.hpp"
#include "lib/fourier/transform.hpp"

namespace gpukit {

// A table, in the workspace's place, of the points on the unit circle at turns(0) to turns(count - 1).
template <class T, class Turns>
std::shared_ptr<Complex<T>> circle_table(Index count, const Turns& turns, const Workspace& workspace) {
  std::vector<Complex<T>> points;
  for (Index i = 0; i < count; ++i) {
    const long double angle = 2 * std::numbers::pi_v<long double> * turns(i);
    points.push_back({static_cast<T>(std::cos(angle)), static_cast<T>(std::sin(angle))});
  }
  return workspace.constants(points);
}

template <class T>
std::shared_ptr<Complex<T>> twiddle_table(Index length, const Workspace& workspace) {
  return circle_table<T>(length, [length](Index i) { return twiddle_turns(i, length); }, workspace);
}

// Every length must pass is_row_length. This one multiplies by `scale` too.
Transform plan_row_transform(const TransformShape& layout, double scale, const Workspace& workspace);

}  // namespace gpukit
