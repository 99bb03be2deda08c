// What the operations that work along the last axis share.
#pragma once

#include <numeric>

#include "lib/model/operation.hpp"

namespace gpukit {

// The first input as a dense array of at least one axis. Refuses a structured one.
inline Spec rows_of(const Request& request) {
  const Spec& input = request.inputs[0];
  require_no_fields(input, request.names[0]);
  return {input.dtype, input.shape.empty() ? Shape{1} : input.shape};
}

inline std::string note_on_rows(const Request& request) {
  const Shape& shape = request.inputs[0].shape;
  if (shape.size() < 2 || shape.back() != 1 || element_count(shape) < 2) return {};
  return request.describe_input(0) + ", so each row is one value. To work down the column, transpose it first.";
}

// A lone column keeps its name. In a wider table, each row's values leave their columns.
inline std::vector<std::string> names_along_rows(const Request& request) {
  const Spec& input = request.inputs[0];
  return input.rank() == 1 ? input.metadata.columns : std::vector<std::string>();
}

// Values move only along the last axis, so all axes keep their letters. A fourth channel is no longer opacity.
inline void keep_letters(const Request& request, Spec& result) {
  result.metadata.dims = request.inputs[0].metadata.dims;
  result.metadata.bands = true;
}

inline std::vector<size_t> leading_axes(const Shape& shape) {
  std::vector<size_t> axes(shape.size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

}  // namespace gpukit
