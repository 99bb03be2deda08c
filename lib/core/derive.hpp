// What stays true of an array whose values are moved: cropped, flipped, padded, scaled or put in another order.
#pragma once

#include "lib/core/spec.hpp"

namespace gpukit {

// For each index of a result, the index of the input that it comes from. That may lie outside the input.
struct IndexMap {
  struct Axis {
    Index extent = 1;
    std::optional<size_t> source;  // the input's axis along which it runs; none for a new axis
    double step = 1;
    std::vector<Index> list;  // if not empty, these positions take the place of the steps
  };

  std::vector<Axis> axes;
  std::vector<double> first;  // for each of the input's axes, where the result's element 0 lies

  static IndexMap identity(const Shape& shape);
};

// The result's Spec. Letters, spacings, names, rates and the like follow their axes, or are dropped where they end.
Spec derive(const Spec& input, const IndexMap& map);

// The names of these rows; null if there are none.
std::shared_ptr<const RowNames> rows_picked(const std::shared_ptr<const RowNames>& all, std::span<const Index> rows);

}  // namespace gpukit
