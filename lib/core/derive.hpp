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

    // An axis that was turned also moves along a second one of the input's.
    size_t other_source = 0;
    double other_step = 0;
  };

  std::vector<Axis> axes;
  std::vector<double> first;  // for each of the input's axes, where the result's element 0 lies; NaN if unknown

  static IndexMap identity(const Shape& shape);
};

// The result's Spec. Letters, spacings, names, rates and the like follow their axes, or are dropped where they end.
Spec derive(const Spec& input, const IndexMap& map);

// Only its spacings, its resolution and its place within its file's array.
Geometry derive_geometry(const Spec& input, const IndexMap& map);

// Whether both have headers, and those put their elements in the same places.
bool is_same_place(const Placement& a, const Placement& b);

// The names of these rows; null if there are none.
std::shared_ptr<const RowNames> rows_picked(const std::shared_ptr<const RowNames>& all, std::span<const Index> rows);

// The sample rate of every `step`-th sample. 0 if a whole rate would become a fraction.
double thinned_rate(double rate, double step);

}  // namespace gpukit
