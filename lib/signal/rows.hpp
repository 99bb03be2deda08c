// What the operations that work along the last axis share.
#pragma once

#include <numeric>

#include "lib/core/operation.hpp"

namespace gpukit {

// The input, dense and with an axis at least.
inline Spec rows_of(const Request& request) {
  const Spec& input = request.inputs[0];
  if (input.metadata.origin.record)
    refuse("{0} is a structured array. Name a field, as in {0}:{1}.", request.names[0],
           excerpt(input.metadata.origin.record->fields[0].name));
  return {input.dtype, input.shape.empty() ? Shape{1} : input.shape};
}

inline std::string note_on_rows(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  if (shape.size() < 2 || shape.back() != 1 || element_count(shape) < 2) return {};
  return request.describe_input(0) + ", so each row is one value. To work down the column, transpose it first.";
}

inline std::vector<size_t> leading_axes(const Shape& shape) {
  std::vector<size_t> axes(shape.size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace gpukit
