// Each element must be the fill value, or the one that stepping back into the array leads to.
#include "lib/arrays/comparison.hpp"
#include "lib/ops/pad/pad.hpp"

namespace gpukit {
namespace {

Index stepped_inside(Index position, Index size, Border border) {
  if (border == Border::kNearest || size == 1) return std::clamp<Index>(position, 0, size - 1);
  if (border == Border::kWrap) return modulo(position, size);
  const Index repeats_edge = border == Border::kReflect ? 1 : 0;
  position = modulo(position, 2 * (size - 1 + repeats_edge));
  return position < size ? position : 2 * (size - 1) + repeats_edge - position;
}

}  // namespace

Check PadProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array fill = borrowed({result.dtype()}, nullptr, reinterpret_cast<const std::byte*>(&settings_.fill));
  const Shape strides = strides_of(held_.extent);
  const auto error_at = [&](Index index) {
    Index source = 0;
    Index rest = index;
    for (size_t axis = strides.size(); axis-- > 0; rest /= wanted_.extent[axis]) {
      const Index size = settings_.whole[axis];
      const Index position = wanted_.begin[axis] + rest % wanted_.extent[axis];
      if (settings_.border == Border::kConstant && (position < 0 || position >= size))
        return copy_error(precise_at(result, index), precise_at(fill, 0));
      const Index inside =
          position >= 0 && position < size ? position : stepped_inside(position, size, settings_.border);
      source += modulo(inside - held_.begin[axis], size) * strides[axis];
    }
    return copy_error(precise_at(result, index), precise_at(*originals[0], source));
  };
  return {worst_error(result.spec.stored(), 16, workers, error_at), 0};
}

}  // namespace gpukit
