#include "lib/image/planes.hpp"

#include <algorithm>

#include "lib/core/derive.hpp"
#include "lib/image/array_parts.hpp"

namespace gpukit {
namespace {

class RepeatedProblem final : public Problem {
 public:
  RepeatedProblem(const Shape& shape, std::vector<size_t> axes, std::shared_ptr<const Problem> inner)
      : inner_(std::move(inner)), axes_(std::move(axes)), result_axes_(axes_) {
    inputs = {{inner_->inputs[0].dtype, shape}};
    output = {inner_->output->dtype, shape};
    if (inner_->output->rank() < axes_.size()) {
      result_axes_.pop_back();
      output->shape.pop_back();
    }
    for (size_t i = 0; i < result_axes_.size(); ++i) output->shape[result_axes_[i]] = inner_->output->shape[i];
    note = inner_->note;
  }

  [[nodiscard]] const std::vector<size_t>& result_axes() const { return result_axes_; }
  [[nodiscard]] std::string refusal(const Variant& variant) const override { return inner_->refusal(variant); }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const Cost one = inner_->cost(variant);
    const auto count = static_cast<double>(from().count());
    return {one.bytes * count + 2 * footprint(),
            one.flops * count,
            (one.launches + 2) * count,
            one.scratch + static_cast<Index>(inner_->footprint()),
            one.counted,
            one.delay * count};
  }

  // Each part is copied out and back, which makes it contiguous and aligned.
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    return [from = from(), to = to(), step = inner_->prepare(variant, workspace),
            input = std::make_shared<Array>(workspace.allocate(inner_->inputs[0])),
            result = std::make_shared<Array>(workspace.allocate(*inner_->output))](const Run& run) {
      const Array* const part = input.get();
      for (Index number = 0; number < from.count(); ++number) {
        from.gather(run.input(), number, *input, run.workspace);
        step({{&part, 1}, run.names, *result, run.workspace, run.result, run.clipped});
        to.scatter(*result, number, run.output, run.workspace);
      }
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Pool memory(obtain_host_memory);
    const Workspace host{workers, nullptr, &memory};
    Array input = host.allocate(inner_->inputs[0].with(originals[0]->dtype()));
    Array own = host.allocate(*inner_->output);
    const Array* const part = &input;
    CheckTotal total;
    for (Index number = 0; number < from().count(); ++number) {
      from().gather(*originals[0], number, input, host);
      to().gather(result, number, own, host);
      total.add(inner_->check({&part, 1}, own, workers), own.spec.stored());
    }
    return total.worst().value_or(Check());
  }

  [[nodiscard]] std::vector<size_t> tile_axes() const override {
    std::vector<size_t> axes = from().outer();
    for (const size_t axis : inner_->tile_axes()) axes.push_back(result_axes_[axis]);
    return axes;
  }

  [[nodiscard]] Tile tile(const Box& box) const override {
    Box read = Box::whole(inputs[0].shape);
    const ArrayParts parts = from();
    for (const size_t axis : parts.outer())
      std::tie(read.begin[axis], read.extent[axis]) = std::pair(box.begin[axis], box.extent[axis]);
    Box within;
    for (const size_t axis : result_axes_) {
      within.begin.push_back(box.begin[axis]);
      within.extent.push_back(box.extent[axis]);
    }
    if (within.extent == inner_->output->shape)
      return {std::make_unique<RepeatedProblem>(read.extent, axes_, inner_), {read}, Shape()};
    Tile part = inner_->tile(within);
    for (size_t i = 0; i < axes_.size(); ++i)
      std::tie(read.begin[axes_[i]], read.extent[axes_[i]]) =
          std::pair(part.inputs[0].begin[i], part.inputs[0].extent[i]);
    return {std::make_unique<RepeatedProblem>(read.extent, axes_, std::move(part.problem)), {read}, part.placement};
  }

 private:
  [[nodiscard]] ArrayParts from() const { return {inputs[0].shape, axes_}; }
  [[nodiscard]] ArrayParts to() const { return {output->shape, result_axes_}; }

  std::shared_ptr<const Problem> inner_;
  std::vector<size_t> axes_;
  std::vector<size_t> result_axes_;
};

}  // namespace

std::vector<size_t> plane_axes(const Spec& array, const std::string& name) {
  std::vector<size_t> axes = find_axes({{.letter = 'Y'}, {.letter = 'X'}}, array, name);
  if (array.metadata.dims.ends_with('C')) axes.push_back(array.rank() - 1);
  return axes;
}

Spec part_spec(const Spec& whole, const std::vector<size_t>& axes) {
  IndexMap map{.first = std::vector<double>(whole.rank())};
  for (const size_t axis : axes) map.axes.push_back({whole.shape[axis], axis});
  return derive(whole, map);
}

std::unique_ptr<Problem> for_each_part(const Request& request, const std::vector<size_t>& axes,
                                       const Inference& infer) {
  const Spec& whole = request.inputs[0];
  if (element_count(whole.shape) == 0) refuse("{}, so there is nothing to work on.", request.describe_input(0));
  Request part = request;
  part.inputs[0] = part_spec(whole, axes);
  const std::shared_ptr<const Problem> inner = infer(part);
  auto problem = std::make_unique<RepeatedProblem>(whole.shape, axes, inner);

  // The values mean what a part's do. The axes keep their letters, and the others their spacings.
  const size_t rank = problem->output->rank();
  const Metadata& own = inner->output->metadata;
  Metadata& metadata = problem->output->metadata = own;
  metadata.dims = whole.metadata.dims.substr(0, rank);
  Geometry& geometry = metadata.geometry;
  const Geometry& outer = whole.metadata.geometry;
  geometry.scales = outer.scales;
  geometry.placement.steps = outer.placement.steps;
  for (size_t i = 0; i < problem->result_axes().size(); ++i) {
    if (!geometry.scales.empty()) geometry.scales[axes[i]] = own.geometry.scale(i);
    if (geometry.placement.header) geometry.placement.steps[axes[i]] = own.geometry.placement.steps[i];
  }
  geometry.scales.resize(geometry.scales.empty() ? 0 : rank);
  geometry.placement.steps.resize(geometry.placement.header ? rank : 0);
  return problem;
}

std::unique_ptr<Problem> for_each_plane(const Request& request, const Inference& infer) {
  const Metadata& meaning = request.inputs[0].metadata;
  if (meaning.dims.empty() || meaning.picture()) return infer(request);
  return for_each_part(request, plane_axes(request.inputs[0], request.names[0]), infer);
}

}  // namespace gpukit
