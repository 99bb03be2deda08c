// A picture as the references read it: slowly, and by rules written apart from the fast code's.
#pragma once

#include "kernels/common/stencil.hpp"
#include "lib/core/array.hpp"

namespace gpukit {

// For any border but the constant one.
inline Index plainly_inside(Index i, Index size, Border border) {
  while (i < 0 || i >= size) {
    if (border == Border::kNearest || size == 1) return i < 0 ? 0 : size - 1;
    if (border == Border::kWrap) {
      i += i < 0 ? size : -size;
    } else if (border == Border::kReflect) {
      i = i < 0 ? -1 - i : 2 * size - 1 - i;
    } else {
      i = i < 0 ? -i : 2 * size - 2 - i;
    }
  }
  return i;
}

class PlainPicture {
 public:
  PlainPicture(const Array& array, Border border, double fill)
      : array_(&array),
        height_(array.shape()[0]),
        width_(array.shape()[1]),
        channels_(array.spec.rank() == 3 ? array.shape()[2] : 1),
        border_(border),
        fill_(fill) {}

  [[nodiscard]] double at(Index y, Index x, Index channel) const {
    if (border_ == Border::kConstant && (y < 0 || y >= height_ || x < 0 || x >= width_)) return fill_;
    return array_
        ->at((plainly_inside(y, height_, border_) * width_ + plainly_inside(x, width_, border_)) * channels_ + channel)
        .re;
  }

 private:
  const Array* array_;
  Index height_;
  Index width_;
  Index channels_;
  Border border_;
  double fill_;
};

}  // namespace gpukit
