#include "lib/ops/label/label.hpp"

#include <algorithm>

namespace gpukit {
namespace {

constexpr std::string_view kAllBorders = "all";

class Label final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--connectivity", connectivity_, 1, 3,
                  "1 joins elements that share a face, 2 also an edge, and 3 also a corner. Default: 1.");
    options.count("--min-size", min_size_, 0, INT64_MAX,
                  "Leave out the objects that have fewer than N elements. This is applied last.");
    options
        .value(
            "--clear-border", "[AXES]", border_axes_,
            [](const std::string& text) { return text == kAllBorders ? std::vector<AxisName>() : parse_axes(text); },
            "Leave out the objects that touch the border, or only the border along these axes, such as Y,X.")
        .implied_value = kAllBorders;
    options.value("--split", "DEPTH", depth_, parse_lengths,
                  "Split touching objects at a neck, where the distance to the background dips by DEPTH between two "
                  "peaks. Give it in elements, or with a unit such as 1um.");
    options.array("--seeds", "FILE", seeds_,
                  "Split touching objects around the labels in this array, in place of --split.");
    declare_space_axes(options, axes_);
  }

  // The seeds are as large as the mask, so they are an input like it.
  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty() && around.previous != Surroundings::Previous::kNone) words.emplace_back(kPrevious);
    if (words.size() != 1) refuse("label takes 1 input, but has {}. See gpukit label --help.", words.size());
    if (!seeds_.empty()) words.push_back(seeds_);
    return {std::move(words)};
  }

  void resolve(const Loader& /*load*/) override {
    if (depth_.size() > 1 || (!depth_.empty() && depth_[0].value <= 0)) refuse("--split takes one depth, above 0.");
    if (!depth_.empty() && !seeds_.empty()) refuse("--seeds takes the place of --split. Give one of them.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (request.inputs.size() > (seeds_.empty() ? 1 : 2))
      refuse("label takes 1 input, but has the previous result and {}.", request.names[1]);
    const Spec& mask = request.inputs[0];
    Labelling labelling{.space = Space(mask, request.names[0], axes_),
                        .connectivity = static_cast<int>(connectivity_),
                        .min_size = min_size_,
                        .seeded = !seeds_.empty()};
    if (border_axes_) labelling.border_axes = border_axes_for(request, labelling.space);
    if (depth_.empty() && seeds_.empty()) return std::make_unique<LabelProblem>(mask, labelling);

    labelling.space.find_spacing(mask);
    if (element_count(mask.shape) > INT32_MAX) {
      refuse("{}, but objects can be split only in arrays of up to {} elements. Cut it with slice.",
             request.describe_input(0), INT32_MAX);
    }
    if (!depth_.empty()) labelling.depth = depth_in(labelling.space, request.names[0]);
    if (labelling.seeded && (request.inputs[1].shape != mask.shape || is_complex(request.inputs[1].dtype)))
      refuse("{} and {}, but the seeds must be labels of the same shape.", request.describe_input(0),
             request.describe_input(1));
    return std::make_unique<LabelProblem>(mask, labelling, labelling.seeded ? &request.inputs[1] : nullptr);
  }

 private:
  [[nodiscard]] std::vector<size_t> border_axes_for(const Request& request, const Space& space) const {
    if (border_axes_->empty()) return space.axes;
    std::vector<size_t> axes;
    for (const AxisName name : *border_axes_) {
      axes.push_back(find_axis(name, request.inputs[0], request.names[0]));
      if (std::ranges::count(space.axes, axes.back()) == 0)
        refuse("--clear-border names axis {} of {}, which is not a spatial axis.", axes.back(), request.names[0]);
    }
    return axes;
  }

  // A depth without a unit counts elements along the finest axis.
  [[nodiscard]] double depth_in(const Space& space, const std::string& name) const {
    const Length& depth = depth_[0];
    if (depth.unit.empty() || depth.unit == "px")
      return depth.value * *std::min_element(space.spacing.begin() + space.kernel_axis(0), space.spacing.end());
    const double ratio = space.unit ? unit_ratio(depth.unit, *space.unit) : NAN;
    if (std::isnan(ratio))
      refuse("--split: {} has no spacing in {}. Give one with --spacing.", name, excerpt(depth.unit));
    return depth.value * ratio;
  }

  Index connectivity_ = 1;
  Index min_size_ = 0;
  std::optional<std::vector<AxisName>> border_axes_;  // empty for all
  std::vector<Length> depth_;
  std::string seeds_;
  std::vector<AxisName> axes_;
};

}  // namespace

FactCollector::Faces Labelling::faces(const Shape& shape, const Box& box, Zyx margin) const {
  FactCollector::Faces faces{margin};
  for (size_t nth = 0; nth < space.axes.size(); ++nth) {
    const size_t axis = space.axes[nth];
    if (std::ranges::count(border_axes, axis) == 0) continue;
    faces.low[space.kernel_axis(nth)] = box.begin[axis] == 0 ? 1 : 0;
    faces.high[space.kernel_axis(nth)] = box.begin[axis] + box.extent[axis] == shape[axis] ? 1 : 0;
  }
  return faces;
}

MaskObjects objects_of(const Array& mask, const VolumeStack& shape, const Labelling& labelling,
                       const Workspace& place) {
  return {PackedMask({mask.data(), mask.dtype()}, shape, labelling.fills_holes, place), labelling.connectivity, place};
}

Index labelling_scratch(const Spec& mask, const Labelling& labelling) {
  const Arrangement arrangement(mask.shape, labelling.space.axes);
  const VolumeStack shape = arrangement.stack();
  const Index runs = PackedMask::most_runs(shape);
  if (runs > MaskObjects::kMostRuns) return kTooLargeForOnePiece + runs;
  return MaskObjects::bytes_for(shape) + (arrangement.is_as_stored() ? 0 : mask.bytes() + 4 * shape.elements());
}

LabelProblem::LabelProblem(const Spec& mask, Labelling labelling, const Spec* seeds)
    : labelling_(std::move(labelling)), arrangement_(mask.shape, labelling_.space.axes) {
  inputs = {{mask.dtype, mask.shape}};
  const std::string& dims = mask.metadata.dims;
  for (size_t axis = 0; axis < mask.rank(); ++axis) {
    if (std::ranges::count(labelling_.space.axes, axis) == 0)
      labelling_.other_axes.emplace_back(mask.shape[axis], dims.find('T') == axis || dims.find('C') == axis);
  }
  if (seeds != nullptr) inputs.push_back({seeds->dtype, seeds->shape});
  output = in_same_places(mask, labelling_.fills_holes ? DType::kBool : DType::kInt32);
  output->metadata.labels = !labelling_.fills_holes;
  note = labelling_.space.note;
}

Cost LabelProblem::cost(const Variant& variant) const {
  const Index elements = inputs[0].stored();
  Cost cost{1.5 * footprint(), 100 * static_cast<double>(elements), 40, labelling_scratch(inputs[0], labelling_)};
  if (!labelling_.splits()) return cost;
  const Cost distances = cost_of_distances(arrangement_.stack(), variant.on_gpu());
  return {
      4 * cost.bytes + distances.bytes,
      10 * cost.flops + 2 * distances.flops,
      100,
      std::max(cost.scratch, distances.scratch + (arrangement_.is_as_stored() ? 0 : static_cast<Index>(footprint()))) +
          4 * elements,
      false,
      distances.delay};
}

Index LabelProblem::label(const Run& run, std::byte* out) const {
  const Workspace& place = run.workspace;
  const VolumeStack shape = arrangement_.stack();
  const Array mask = arrangement_.gather(run.input(), place);
  const FactCollector::Faces faces = labelling_.faces(inputs[0].shape, Box::whole(inputs[0].shape));
  if (labelling_.splits()) {
    objects_of(mask, shape, labelling_, place).paint({}, false, {}, shape.size, out);
    const Array seeds = labelling_.seeded ? arrangement_.gather(run.input(1), place) : Array();
    return split_objects(mask, labelling_.seeded ? &seeds : nullptr, shape, labelling_, faces,
                         reinterpret_cast<std::int32_t*>(out), place);
  }
  const MaskObjects objects = objects_of(mask, shape, labelling_, place);
  Numbering numbering{{}, objects.count()};
  if (shape.count > 1 || labelling_.min_size > 1 || !labelling_.border_axes.empty()) {
    Pieces pieces;
    for (const ObjectFacts& facts : objects.describe(faces)) pieces.add(facts);
    numbering = pieces.number(labelling_, shape.size.product());
  }
  objects.paint(numbering.numbers, labelling_.fills_holes, {}, shape.size, out);
  return numbering.count;
}

Step LabelProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    arrangement_.fill(run.output, run.workspace, [&](std::byte* out) {
      const Index count = label(run, out);
      if (!labelling_.fills_holes) run.result.facts = {{"count", count}};
    });
  };
}

Declaration declare_label() {
  return {
      .name = "label",
      .summary = "Number the connected objects of a mask, as scipy.ndimage.label does.",
      .inputs = {"A"},
      .words = "A",
      .variants = {{"runs", Backend::kKernel, "union-find over the runs of a mask of bits", 0.5},
                   {"threaded", Backend::kCpu, "the same on all threads", 0.5}},
      .examples = {"threshold data/scene.png then label --min-size 20 -o objects.tif",
                   "threshold data/scene.png then label --split 3 --clear-border -o parts.npy"},
      .bench = {{64, 256, 1024, 4096}, {"identity --shape {n}x{n}"}},
      .make = make_operation<Label>,
  };
}

}  // namespace gpukit
