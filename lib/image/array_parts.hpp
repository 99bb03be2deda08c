#pragma once

#include "lib/model/problem.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {

// An array seen as parts that span `inner`, one for each position along its other axes.
class ArrayParts {
 public:
  ArrayParts(const Shape& shape, const std::vector<size_t>& inner)
      : shape_(shape), strides_(strides_of(shape)), inner_(inner), outer_(all_axes(shape.size())) {
    for (const size_t axis : inner) std::erase(outer_, axis);
  }

  [[nodiscard]] const std::vector<size_t>& outer() const { return outer_; }

  [[nodiscard]] Index count() const {
    Index parts = 1;
    for (const size_t axis : outer_) parts *= shape_[axis];
    return parts;
  }

  void gather(const Array& whole, Index number, Array& part, const Workspace& place) const {
    copy_strided(whole.data() + offset(number, whole), part.data(), size_of(whole.dtype()), walk(part, false), place);
  }

  void scatter(const Array& part, Index number, Array& whole, const Workspace& place) const {
    copy_strided(part.data(), whole.data() + offset(number, whole), size_of(whole.dtype()), walk(part, true), place);
  }

 private:
  [[nodiscard]] Index offset(Index number, const Array& whole) const {
    Index elements = 0;
    for (auto axis = outer_.rbegin(); axis != outer_.rend(); number /= shape_[*axis++])
      elements += number % shape_[*axis] * strides_[*axis];
    return elements * size_of(whole.dtype());
  }

  [[nodiscard]] std::vector<StridedCopy::Axis> walk(const Array& part, bool outwards) const {
    const Shape own = strides_of(part.shape());
    std::vector<StridedCopy::Axis> axes;
    for (size_t i = 0; i < inner_.size(); ++i) {
      StridedCopy::Axis& axis = axes.emplace_back(StridedCopy::Axis{shape_[inner_[i]], strides_[inner_[i]], own[i]});
      if (outwards) std::swap(axis.from, axis.to);
    }
    return axes;
  }

  Shape shape_;
  Shape strides_;
  std::vector<size_t> inner_;
  std::vector<size_t> outer_;
};

}  // namespace gpukit
