#include "lib/primitives/largest.hpp"

#include <algorithm>

#include "kernels/common/largest.hpp"
#include "lib/device/for_each.hpp"

namespace gpukit {

double largest_magnitude(Elements values, Index count, const Workspace& workspace) {
  const Index step = workspace.card != nullptr ? 32 : 1;
  const Index teeth = workspace.card != nullptr ? 64 : 4096;
  const Index combs = larger<Index>(1, divide_up(count, step * teeth) * smaller(step, count));
  const auto parts = workspace.scratch<double>(combs);
  for_each(workspace, combs, LargestOfComb{values, count, step, teeth, parts.get()}, grain_for(teeth));
  if (combs > step) return largest_magnitude({parts.get(), DType::kFloat64}, combs, workspace);
  return std::ranges::max(workspace.fetch(parts.get(), combs));
}

}  // namespace gpukit
