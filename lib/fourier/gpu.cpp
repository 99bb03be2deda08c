// Any set of axes as cuFFT plans, each of which takes up to three neighbouring axes and one batch stride.
#include <algorithm>

#include "lib/cuda/fft.hpp"
#include "lib/fourier/transform.hpp"

namespace gpukit {
namespace {

constexpr size_t kMostPlanAxes = 3;

// `repeats` executions, `spacing` bytes apart.
struct CufftPass {
  std::shared_ptr<cuda::FftPlan> plan;
  Index repeats;
  Index spacing;
};

// Axes first to last, as outer x lengths x inner.
cuda::FftLayout layout_of(const TransformShape& layout, size_t first, size_t last, Index& outer, Index& inner) {
  const std::span<const Index> shape(layout.shape);
  outer = element_count(shape.first(first));
  inner = element_count(shape.subspan(last + 1));
  const auto lengths = shape.subspan(first, last + 1 - first);
  return {.double_precision = layout.double_precision, .lengths = {lengths.begin(), lengths.end()}, .batch = outer};
}

}  // namespace

Transform plan_gpu_transform(const TransformShape& layout, const Workspace& workspace) {
  const Index element = size_of(floating_type(true, layout.double_precision));
  std::vector<size_t> axes = layout.axes;
  std::erase_if(axes, [&](size_t axis) { return layout.shape[axis] == 1; });
  std::vector<CufftPass> passes;
  while (!axes.empty()) {
    const size_t last = axes.back();
    size_t first = last + 1;
    for (; !axes.empty() && axes.back() + 1 == first && last - axes.back() < kMostPlanAxes; axes.pop_back()) --first;
    Index outer = 0;
    Index inner = 0;
    cuda::FftLayout plan = layout_of(layout, first, last, outer, inner);
    const Index block = element_count(plan.lengths) * inner;
    // The longer of the two becomes the batch, and the other a loop.
    const bool batch_inner = inner > outer;
    plan.stride = inner;
    plan.distance = batch_inner ? 1 : block;
    plan.batch = std::max(inner, outer);
    passes.push_back({std::make_shared<cuda::FftPlan>(plan, workspace), std::min(inner, outer),
                      (batch_inner ? block : 1) * element});
  }
  return [passes, layout, element](const void* in, void* out, const Workspace& place) {
    for (const CufftPass& pass : passes) {
      for (Index i = 0; i < pass.repeats; ++i) {
        pass.plan->execute(static_cast<const std::byte*>(in) + i * pass.spacing,
                           static_cast<std::byte*>(out) + i * pass.spacing, layout.inverse, *place.stream);
      }
      in = out;
    }
    if (in != out) place.stream->copy(out, in, element_count(layout.shape) * element);
  };
}

Transform plan_gpu_real_transform(const TransformShape& layout, const Workspace& workspace) {
  const std::vector<size_t>& axes = layout.axes;
  const bool trailing = axes.size() <= kMostPlanAxes && axes.front() + axes.size() == layout.shape.size();
  if (!trailing || std::ranges::any_of(axes, [&](size_t axis) { return layout.shape[axis] == 1; })) return {};
  Index outer = 0;
  Index inner = 0;
  cuda::FftLayout shape = layout_of(layout, axes.front(), axes.back(), outer, inner);
  shape.kind = cuda::FftKind::kFromReal;
  return [plan = std::make_shared<cuda::FftPlan>(shape, workspace)](const void* in, void* out, const Workspace& place) {
    plan->execute(in, out, false, *place.stream);
  };
}

}  // namespace gpukit
