#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit {

// An unscaled transform of a whole array. A complex one may work in place.
using Transform = std::function<void(const void* in, void* out, const Workspace& workspace)>;

// The layout of the array that a Transform reads. `axes` ascend.
struct TransformShape {
  Shape shape;
  std::vector<size_t> axes;
  bool double_precision;
  bool inverse;
};

Transform plan_cpu_transform(const TransformShape& layout, const Workspace& workspace);
Transform plan_gpu_transform(const TransformShape& layout, const Workspace& workspace);

// From real input, with the last axis halved. Empty where cuFFT cannot do that in one plan.
Transform plan_gpu_real_transform(const TransformShape& layout, const Workspace& workspace);

}  // namespace gpukit
