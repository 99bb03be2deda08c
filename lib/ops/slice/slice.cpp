#include "lib/ops/slice/slice.hpp"

#include "lib/core/derive.hpp"
#include "lib/model/operation.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

using expr::View;

IndexMap map_of(const View& view) {
  IndexMap map{.first = {view.first.begin(), view.first.end()}};
  for (const View::Axis& axis : view.axes)
    map.axes.push_back(
        {axis.extent, axis.step != 0 ? std::optional(axis.source) : std::nullopt, static_cast<double>(axis.step)});
  if (!view.list.empty()) map.axes[view.listed_axis].list = view.list;
  return map;
}

class Slice final : public Operation {
 public:
  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    const bool fed = around.previous == Surroundings::Previous::kPassed;
    if (words.size() != 2 && (words.size() != 1 || around.previous == Surroundings::Previous::kNone))
      refuse("slice takes an array and an index, as in: gpukit slice a.npy '100:200,::-1,0'");
    std::string_view text = trim(words.back());
    if (text.starts_with('[') && text.ends_with(']') && text.find(']') >= std::min(text.find('[', 1), text.size() - 1))
      text = text.substr(1, text.size() - 2);
    subscripts_ = expr::parse_subscripts(text);
    words.pop_back();
    if (fed && !words.empty() && words[0] != kPrevious)
      refuse("slice takes the previous result here, so {} is one input too many.", words[0]);
    return {std::move(words)};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    return std::make_unique<SliceProblem>(input, expr::view_of(subscripts_, input, request.names[0]));
  }

 private:
  std::vector<expr::Subscript> subscripts_;
};

}  // namespace

SliceProblem::SliceProblem(const Spec& input, View view) : view_(std::move(view)) {
  inputs = {{input.dtype, input.shape}};
  output = derive(input, map_of(view_));
  keeps_records = true;
}

Cost SliceProblem::cost(const Variant& /*variant*/) const {
  const Index read = output->stored() == 0 ? 0 : tile(Box::whole(output->shape)).problem->inputs[0].bytes();
  return {.bytes = 2.0 * static_cast<double>(output->bytes()), .unread = static_cast<double>(inputs[0].bytes() - read)};
}

// A tile reads the smallest box that holds its elements. An axis that a list picks from is read whole.
Tile SliceProblem::tile(const Box& box) const {
  Box read{view_.first, Shape(view_.first.size(), 1)};
  View part = view_;
  part.first.assign(part.first.size(), 0);
  for (size_t axis = 0; axis < part.axes.size(); ++axis) {
    const auto [whole, source, step] = view_.axes[axis];
    const Index count = part.axes[axis].extent = box.extent[axis];
    if (step == 0) continue;
    if (!view_.list.empty() && axis == view_.listed_axis) {
      part.list.assign(view_.list.begin() + box.begin[axis], view_.list.begin() + box.begin[axis] + count);
      read.extent[source] = inputs[0].shape[source];
      continue;
    }
    part.first[source] = step < 0 ? (count - 1) * -step : 0;
    read.begin[source] += box.begin[axis] * step - part.first[source];
    read.extent[source] = (count - 1) * std::abs(step) + 1;
  }
  return {std::make_unique<SliceProblem>(Spec{output->dtype, read.extent}, std::move(part)), {read}};
}

Step SliceProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  const Shape from = strides_of(inputs[0].shape);
  const Shape to = strides_of(output->shape);
  const Index size = size_of(output->dtype);
  const auto list = workspace.constants(view_.list);
  Index offset = 0;
  for (size_t axis = 0; axis < from.size(); ++axis) offset += view_.first[axis] * from[axis] * size;
  std::vector<StridedCopy::Axis> axes;
  for (const View::Axis& axis : view_.axes)
    axes.push_back({axis.extent, axis.step == 0 ? 0 : axis.step * from[axis.source], to[axes.size()]});
  if (!view_.list.empty()) axes[view_.listed_axis].list = list.get();
  return [offset, size, axes, list](const Run& run) {
    copy_strided(run.input().data() + offset, run.output.data(), size, axes, run.workspace);
  };
}

Declaration declare_slice() {
  return {
      .name = "slice",
      .summary =
          "Crop, flip, or pick channels or columns, by NumPy's indexing: ranges, single indices, ..., None and one "
          "list. Axes that have letters can be picked by those, as in C=1,Z=10:20.",
      .inputs = {"A"},
      .words = "A INDEX",
      .variants = {{"strided", Backend::kKernel, "a word per thread", 0.6},
                   {"rows", Backend::kCpu, "on all threads", 0.8}},
      .examples = {"slice data/scene.png '100:200,::-1,0' -o part.png",
                   "slice data/scene.png '[..., [2,1,0]]' -o bgr.png"},
      .keeps_looks = true,
      .hints = {.text_first = true},
      .make = make_operation<Slice>,
  };
}

}  // namespace gpukit
