#include "lib/ops/slice/slice.hpp"

#include "lib/ops/catalogue.hpp"
#include "lib/signal/strided_copy.hpp"

namespace gpukit {
namespace {

using expr::View;

// What still holds for the part.
Metadata meaning_of(const Spec& input, const View& view) {
  const Metadata& old = input.metadata;
  const auto& axes = view.axes;
  const auto runs_along = [&](size_t axis, size_t source) {
    return axis < axes.size() && axes[axis].step != 0 && axes[axis].source == source;
  };
  const size_t frame = old.stack && !runs_along(0, 0) ? 1 : 0;  // the input's axis of rows
  Metadata metadata = old;
  metadata.stack = old.stack && frame == 0 && runs_along(1, 1) && runs_along(2, 2);
  metadata.picture = (old.picture || frame == 1) && runs_along(0, frame) && runs_along(1, frame + 1);
  const bool has_channels =
      input.rank() == (old.stack ? 4U : 3U) && !axes.empty() && runs_along(axes.size() - 1, input.rank() - 1);
  const bool listed = !view.list.empty() && view.listed_axis + 1 == axes.size();
  const Index channels = has_channels ? axes.back().extent : 0;
  const bool ends_in_alpha =
      has_channels && channels > 1 && channels != 3 &&
      (listed ? view.list.back() : view.first.back() + (channels - 1) * axes.back().step) == input.shape.back() - 1;
  metadata.alpha = old.alpha && ends_in_alpha;
  const auto colours = [](Index count, bool alpha) { return count - (alpha ? 1 : 0); };
  if (input.rank() == (old.stack ? 4U : 3U) &&
      colours(channels, metadata.alpha) != colours(input.shape.back(), old.alpha))
    metadata.profile.clear();
  const auto step_of = [&](size_t axis) {
    return !view.list.empty() && view.listed_axis == axis ? 0 : std::abs(axes[axis].step);
  };
  metadata.resolution = metadata.picture && step_of(0) > 0 && step_of(1) > 0
                            ? Resolution{old.resolution.x / static_cast<double>(step_of(1)),
                                         old.resolution.y / static_cast<double>(step_of(0))}
                            : Resolution();
  metadata.sample_rate =
      runs_along(0, 0) && step_of(0) > 0 && old.sample_rate % step_of(0) == 0 ? old.sample_rate / step_of(0) : 0;
  metadata.real_length = 0;
  metadata.shifted_axes = 0;
  metadata.location.clear();
  metadata.chart.reset();
  metadata.origin = {.record = old.origin.record};
  return metadata;
}

class Slice final : public Operation {
 public:
  std::vector<std::string> take_words(std::vector<std::string> words, bool fed) override {
    if (words.size() != 2 && (words.size() != 1 || !fed))
      refuse("slice takes an array and an index, as in: gpukit slice a.npy '100:200,::-1,0'");
    std::string_view text = trim(words.back());
    if (text.starts_with('[') && text.ends_with(']') && text.find(']') >= std::min(text.find('[', 1), text.size() - 1))
      text = text.substr(1, text.size() - 2);
    subscripts_ = expr::parse_subscripts(text);
    words.pop_back();
    if (fed && !words.empty() && words[0] != kPrevious)
      refuse("slice takes the previous result here, so {} is one input too many.", words[0]);
    return words;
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
  output = {input.dtype, view_.shape(), std::nullopt, meaning_of(input, view_)};
  keeps_records = true;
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
          "list.",
      .inputs = {"A"},
      .words = "A INDEX",
      .variants = {{"strided", Backend::kKernel, "a word a thread", 0.6},
                   {"rows", Backend::kCpu, "on all threads", 0.8}},
      .examples = {"slice data/scene.png '100:200,::-1,0' -o part.png",
                   "slice data/scene.png '[..., [2,1,0]]' -o bgr.png"},
      .text_first = true,
      .keeps_looks = true,
      .make = make_operation<Slice>,
  };
}

}  // namespace gpukit
