// Each element must be its source, exactly.
#include <cstring>

#include "lib/core/comparison.hpp"
#include "lib/ops/transpose/transpose.hpp"

namespace gpukit {

Check TransposeProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array& input = *originals[0];
  const Shape strides = strides_of(input.shape());
  const Index size = size_of(result.dtype());
  const auto error_at = [&](Index index) {
    Index source = 0;
    Index rest = index;
    for (size_t axis = axes_.size(); axis-- > 0;) {
      source += rest % result.shape()[axis] * strides[axes_[axis]];
      rest /= result.shape()[axis];
    }
    if (!is_floating(result.dtype())) {
      return std::memcmp(result.data() + index * size, input.data() + source * size, static_cast<size_t>(size)) == 0
                 ? 0.0
                 : 1.0;
    }
    const Exact expected = exact_at(input, source);
    return scaled_error(exact_at(result, index), conjugate_ ? std::conj(expected) : expected, 1);
  };
  return {worst_error(result.spec.stored(), 4, workers, error_at), 0};
}

}  // namespace gpukit
