#include "lib/core/geometry.hpp"

#include <algorithm>

namespace gpukit {

Placement Placement::of(std::shared_ptr<const FileHeader> header, size_t rank) {
  Placement placement{std::move(header), std::vector<double>(rank)};
  for (size_t axis = 0; axis < rank; ++axis) placement.steps.emplace_back(rank)[axis] = 1;
  return placement;
}

bool Geometry::has_spacing() const {
  return std::ranges::any_of(scales, [](const AxisScale& scale) { return scale.spacing != 0; });
}

}  // namespace gpukit
