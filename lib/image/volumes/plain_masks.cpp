#include "lib/image/volumes/plain_masks.hpp"

#include <cmath>

#include "kernels/label/runs.hpp"

namespace gpukit {

PlainGrid::PlainGrid(const Shape& shape, const Space& space)
    : shape_(shape), strides_(strides_of(shape)), space_(space), count_(element_count(shape)) {}

Index PlainGrid::origin_of(Index element) const {
  for (const size_t axis : space_.axes) element -= position(element, axis) * strides_[axis];
  return element;
}

void PlainGrid::for_neighbours(Index element, int connectivity, const std::function<void(Index)>& visit) const {
  const auto step_along = [&](const auto& self, size_t nth, Index reached, int steps_left) {
    if (nth == space_.axes.size()) {
      if (reached != element) visit(reached);
      return;
    }
    const size_t axis = space_.axes[nth];
    self(self, nth + 1, reached, steps_left);
    if (steps_left == 0) return;
    const Index own = position(element, axis);
    if (own > 0) self(self, nth + 1, reached - strides_[axis], steps_left - 1);
    if (own + 1 < shape_[axis]) self(self, nth + 1, reached + strides_[axis], steps_left - 1);
  };
  step_along(step_along, 0, element, connectivity);
}

std::vector<Index> PlainGrid::regions(const std::function<double(Index)>& value_at, int connectivity) const {
  std::vector<Index> numbers(static_cast<size_t>(count_));
  std::vector<Index> waiting;
  for (Index first = 0, found = 0; first < count_; ++first) {
    const double value = value_at(first);
    if (numbers[first] != 0 || value == 0) continue;
    numbers[first] = ++found;
    const std::function<void(Index)> reach = [&](Index other) {
      if (numbers[other] != 0 || value_at(other) != value) return;
      numbers[other] = found;
      waiting.push_back(other);
    };
    for (waiting = {first}; !waiting.empty();) {
      const Index element = waiting.back();
      waiting.pop_back();
      for_neighbours(element, connectivity, reach);
    }
  }
  return numbers;
}

std::vector<double> PlainGrid::distances(const Array& mask, const Workers& workers) const {
  std::vector<double> squares;
  for (Index i = 0; i < count_; ++i) squares.push_back(is_foreground(mask.at(i).re) ? HUGE_VAL : 0);
  for (size_t nth = space_.axes.size(); nth-- > 0;) {
    const size_t axis = space_.axes[nth];
    const std::vector<double> before = squares;
    workers.for_ranges(count_, grain_for(shape_[axis]), [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const Index own = position(i, axis);
        for (Index steps = 1; steps < shape_[axis]; ++steps) {
          const double length = static_cast<double>(steps) * space_.spacing[space_.kernel_axis(nth)];
          if (length * length >= squares[i]) break;
          for (const Index step : {-steps, steps}) {
            if (own + step >= 0 && own + step < shape_[axis])
              squares[i] = std::min(squares[i], before[i + step * strides_[axis]] + length * length);
          }
        }
      }
    });
  }
  for (double& square : squares) square = std::sqrt(square);
  return squares;
}

}  // namespace gpukit
