// Each element must be its source, exactly.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/slice/slice.hpp"

namespace gpukit {

Check SliceProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array& input = *originals[0];
  const auto error_at = [&](Index index) {
    Shape source = view_.first;
    Index rest = index;
    for (size_t axis = view_.axes.size(); axis-- > 0; rest /= result.shape()[axis]) {
      const auto& [extent, along, step] = view_.axes[axis];
      const bool listed = !view_.list.empty() && axis == view_.listed_axis;
      if (step != 0) source[along] += listed ? view_.list[rest % extent] : rest % extent * step;
    }
    Index flat = 0;
    for (size_t axis = 0; axis < source.size(); ++axis) flat = flat * input.shape()[axis] + source[axis];
    return copy_error(precise_at(result, index), precise_at(input, flat));
  };
  return {worst_error(result.spec.stored(), 8, workers, error_at), 0};
}

}  // namespace gpukit
