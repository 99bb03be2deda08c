#pragma once

#include <algorithm>
#include <functional>
#include <limits>
#include <utility>
#include <vector>

#include "kernels/common/number.hpp"

namespace gpukit {

// Replaces x by M x, or by the adjoint's product.
template <class T>
using Apply = std::function<void(std::vector<T>& x, bool adjoint)>;

// A lower bound on M's 1-norm that is seldom off by more than a factor of 3; infinite if a product is not finite.
// Hager's method climbs from column to column. Higham's vector of alternating signs catches what that misses.
template <class T>
double estimate_norm(Index n, const Apply<T>& apply) {
  const auto size_after = [&](std::vector<T>& x) {
    apply(x, false);
    double sum = 0;
    for (const T value : x) sum += magnitude(value);
    return std::isfinite(sum) ? sum : std::numeric_limits<double>::infinity();
  };
  const auto count = static_cast<double>(n);
  std::vector<T> x(n, make_number<T>(1 / count));
  double best = size_after(x);
  for (Index step = 0, last = -1; step < 4 && std::isfinite(best); ++step) {
    for (T& value : x) value = magnitude(value) > 1e-300 ? value * (1 / magnitude(value)) : make_number<T>(1);
    apply(x, true);
    const Index steepest = std::ranges::max_element(x, {}, magnitude<T>) - x.begin();
    if (steepest == std::exchange(last, steepest)) break;
    x.assign(n, T{});
    x[steepest] = make_number<T>(1);
    const double size = size_after(x);
    if (size <= best) break;
    best = size;
  }
  for (Index i = 0; i < n; ++i) x[i] = make_number<T>((i % 2 == 0 ? 1 : -1) * (1 + static_cast<double>(i) / count));
  return std::max(best, size_after(x) / (1.5 * count));
}

}  // namespace gpukit
