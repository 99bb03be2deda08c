#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit {

// A transform of a whole array, unscaled unless its plan was given a scale. A complex one may work in place.
using Transform = std::function<void(const void* in, void* out, const Workspace& workspace)>;

// The layout of the array that a Transform reads. `axes` ascend.
struct TransformShape {
  Shape shape;
  std::vector<size_t> axes;
  bool double_precision;
  bool inverse;
};

Transform plan_cpu_transform(const TransformShape& layout, const Workspace& workspace, double scale = 1);
Transform plan_gpu_transform(const TransformShape& layout, const Workspace& workspace);

// Between a real array of the layout's shape and its spectrum, in which one axis is halved. Empty if that axis is too
// long for the cache.
Transform plan_cpu_real_transform(const TransformShape& layout, size_t halved_axis, const Workspace& workspace,
                                  double scale);

// From real input, with the last axis halved. Empty where cuFFT cannot do that in one plan.
Transform plan_gpu_real_transform(const TransformShape& layout, const Workspace& workspace);

}  // namespace gpukit
