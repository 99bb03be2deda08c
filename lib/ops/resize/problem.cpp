#include <algorithm>

#include "lib/device/shared_launches.hpp"
#include "lib/image/picture.hpp"
#include "lib/ops/resize/resize.hpp"

namespace gpukit {

ResizeProblem::ResizeProblem(const Spec& samples, const ResizedAxes& axes, Resampling resampling,
                             std::optional<DType> rounded_to)
    : resampling_(resampling), channels_(samples.rank() == 3 ? samples.shape[2] : 1), axes_(axes) {
  inputs = {samples};
  output = {rounded_to.value_or(filtered_type(samples.dtype)), samples.shape};
  output->shape[0] = axes[0].out_length;
  output->shape[1] = axes[1].out_length;
  shares_launches = std::max(samples.stored(), output->stored()) <= channels_ * SharedLaunches::kMostPixels;
}

Tile ResizeProblem::tile(const Box& box) const {
  auto part = std::make_unique<ResizeProblem>(inputs[0], axes_, resampling_, output->dtype);
  Box read = Box::whole(inputs[0].shape);
  for (size_t i = 0; i < 2; ++i) {
    ResizedAxis& axis = part->axes_.at(i);
    axis.first_output = box.begin[i];
    std::tie(read.begin[i], read.extent[i]) = inputs_under(axis, box.extent[i], resampling_);
    axis.first_input = read.begin[i];
  }
  part->inputs[0].shape = read.extent;
  part->output->shape = box.extent;
  return {std::move(part), {read}};
}

Cost ResizeProblem::cost(const Variant& variant) const {
  const Spec between{filtered_type(inputs[0].dtype), {output->shape[0], inputs[0].shape[1], channels_}};
  const Shape& from = inputs[0].shape;
  const Shape& to = output->shape;
  constexpr Index kMostTaps = 6;  // to an input or an output, whichever are more
  const Index tables = (to[0] + to[1]) * Index{sizeof(TapRun)} +
                       (std::max(from[0], to[0]) + std::max(from[1], to[1])) * kMostTaps * size_of(between.dtype);
  const Index scratch =
      variant.on_gpu() ? between.bytes() : scratch_on_cpu(from, {between.dtype, to}, channels_, grows());
  return {footprint() + (variant.on_gpu() ? 2 * static_cast<double>(scratch) : 0),
          static_cast<double>(10 * inputs[0].stored() + 100 * std::max(between.stored(), output->stored())), 2,
          scratch + tables};
}

template <class Sample>
Step ResizeProblem::prepare_as(const Workspace& workspace) const {
  using T = Filtered<Sample>;
  const Shape& from = inputs[0].shape;
  const Shape& to = output->shape;
  const auto between = workspace.scratch<T>(workspace.card != nullptr ? to[0] * from[1] * channels_ : 0);
  std::array<std::shared_ptr<TapRun>, 2> runs;
  std::array<std::shared_ptr<T>, 2> weights;
  for (size_t axis = 0; axis < 2; ++axis) {
    const TapTable table = tap_table(axes_.at(axis), to[axis], resampling_);
    runs.at(axis) = workspace.constants(table.runs);
    weights.at(axis) = workspace.constants(std::vector<T>(table.weights.begin(), table.weights.end()));
  }
  return [=, channels = channels_, grows = grows()](const Run& run) {
    const Resample<Sample> down{
        from[0],        to[0], from[1] * channels, runs[0].get(), weights[0].get(), run.input().data<Sample>(),
        {between.get()}};
    const Resample<T> across{from[1], to[1], channels, runs[1].get(), weights[1].get(), between.get(), run.target()};
    if (run.workspace.card == nullptr) return resize_on_cpu(down, across, grows, run.workspace);
    for_each_shared(run.workspace, to[0] * down.inner, down);
    for_each_shared(run.workspace, run.output.spec.stored(), across);
  };
}

Step ResizeProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  return visit_sample(inputs[0].dtype, [&]<class Sample>(Sample) { return prepare_as<Sample>(workspace); });
}

}  // namespace gpukit
