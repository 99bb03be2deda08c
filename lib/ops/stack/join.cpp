#include "lib/ops/stack/join.hpp"

#include "lib/arrays/comparison.hpp"
#include "lib/core/file_header.hpp"
#include "lib/primitives/agreement.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {

void require_joinable(const Request& request) {
  require_common_rate(request);
  require_common_units(request);
  require_common_order(request, false);
  const auto has_white = [](const Spec& input) { return input.metadata.levels.depth && !input.metadata.dims.empty(); };
  compare_inputs(request, has_white, [&](size_t a, size_t b) {
    const auto white = request.inputs[a].metadata.levels.white();
    const auto other = request.inputs[b].metadata.levels.white();
    if (white != other)
      refuse("white is {} in {} but {} in {}. Bring them to one bit depth first, as in: eval 'x * 257' --dtype uint16",
             white, request.names[a], other, request.names[b]);
  });
  for (size_t i = 1; i < request.inputs.size(); ++i) {
    if (request.inputs[i].metadata.origin.record != request.inputs[0].metadata.origin.record)
      refuse("{} and {} do not have the same fields.", request.names[0], request.names[i]);
  }
}

DType joined_type(const Request& request) {
  require_joinable(request);
  DType dtype = request.inputs[0].dtype;
  for (const Spec& input : request.inputs) dtype = common_type(dtype, input.dtype);
  return dtype;
}

Geometry joined_geometry(const Request& request, const IndexMap& map) {
  constexpr double kRounding = 1e-6;
  const Geometry& first = request.inputs[0].metadata.geometry;
  Geometry joined = derive_geometry(request.inputs[0], map);
  Placement& placement = joined.placement;
  for (const Spec& input : request.inputs) {
    const Geometry& own = input.metadata.geometry;
    if (own.resolution != first.resolution) joined.resolution = {};
    if (placement.header && !is_same_place(own.placement, first.placement)) {
      std::ranges::fill(placement.first, NAN);  // so that a writer says that the coordinates are lost
      if (placement.header->coordinates_title.empty()) placement = {};
    }
    for (size_t axis = 0; axis < joined.scales.size(); ++axis) {
      const std::optional<size_t> source = map.axes[axis].source;
      if (!source) continue;
      const AxisScale a = first.scale(*source);
      const AxisScale b = own.scale(*source);
      const bool is_same = a.spacing * b.spacing > 0 && std::abs(spacing_ratio(a, b) - 1) < kRounding;
      if (!is_same) joined.scales[axis] = {};
    }
  }
  return joined;
}

Metadata joined_metadata(const Request& request, const IndexMap& map) {
  Metadata metadata = derive(request.inputs[0], map).metadata;
  metadata.geometry = joined_geometry(request, map);
  if (!all_share(request, &Metadata::levels)) metadata.levels = {};
  if (!all_share(request, &Metadata::colours)) metadata.colours = {};
  if (!all_share(request, &Metadata::no_data)) metadata.no_data.reset();
  if (!all_share(request, &Metadata::rounds_to)) metadata.rounds_to.reset();
  if (!all_share(request, &Metadata::time_unit)) metadata.time_unit.clear();
  metadata.alpha &= all_share(request, &Metadata::alpha);
  for (const Spec& input : request.inputs) metadata.computed |= input.metadata.computed;
  metadata.computed |= !share_value_unit(request);
  return metadata;
}

std::string value_unit_of(const Spec& input) {
  const auto& header = input.metadata.geometry.placement.header;
  return header && !input.metadata.computed ? header->value_unit() : "";
}

bool share_value_unit(const Request& request) {
  const std::string first = value_unit_of(request.inputs[0]);
  return std::ranges::all_of(request.inputs, [&](const Spec& input) {
    const std::string own = value_unit_of(input);
    return own.empty() || own == first;
  });
}

JoinProblem::JoinProblem(DType dtype, const std::vector<Shape>& shapes, size_t axis, bool new_axis,
                         const std::vector<bool>& absent)
    : axis_(axis), new_axis_(new_axis) {
  for (size_t i = 0; i < shapes.size(); ++i) {
    inputs.push_back({dtype, shapes[i]});
    const bool counts = absent.empty() || !absent[i];
    starts_.push_back(starts_.back() + (!counts ? 0 : new_axis ? 1 : shapes[i][axis]));
    if (counts) output = inputs[i];
  }
  if (new_axis) output->shape.insert(output->shape.begin() + static_cast<Index>(axis), 0);
  output->shape[axis] = starts_.back();
  keeps_records = true;
}

Step JoinProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    const Index size = size_of(output->dtype);
    const Index outer = element_count(std::span(output->shape).first(axis_));
    const Index inner = element_count(std::span(output->shape).subspan(axis_ + 1));
    for (size_t i = 0; i < inputs.size(); ++i) {
      const Index own = (starts_[i + 1] - starts_[i]) * inner;
      copy_strided(run.input(i).data(), run.output.data() + starts_[i] * inner * size, size,
                   {{outer, own, starts_.back() * inner}, {own, 1, 1}}, run.workspace);
    }
  };
}

Check JoinProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index inner = element_count(std::span(output->shape).subspan(axis_ + 1));
  const auto error_at = [&](Index i) {
    const Index along = i / inner % starts_.back();
    const auto start = std::ranges::upper_bound(starts_, along) - 1;
    const Index row = i / inner / starts_.back() * (start[1] - start[0]) + along - start[0];
    const Precise source = precise_at(*originals[start - starts_.begin()], row * inner + i % inner);
    return copy_error(precise_at(result, i), is_floating(result.dtype()) ? Precise(Exact(source)) : source);
  };
  return {worst_error(result.spec.stored(), 4, workers, error_at), 0};
}

std::vector<size_t> JoinProblem::tile_axes() const {
  const bool has_empty = std::ranges::any_of(inputs, [](const Spec& input) { return input.stored() == 0; });
  return all_axes(has_empty ? 0 : shape_of_elements(*output).size());
}

Tile JoinProblem::tile(const Box& box) const {
  std::vector<Box> boxes;
  std::vector<Shape> shapes;
  std::vector<bool> absent;
  for (size_t i = 0; i < inputs.size(); ++i) {
    Box own = box;
    own.begin[axis_] = std::max(box.begin[axis_], starts_[i]) - starts_[i];
    own.extent[axis_] = std::min(box.begin[axis_] + box.extent[axis_], starts_[i + 1]) - starts_[i] - own.begin[axis_];
    if (absent.emplace_back(own.extent[axis_] <= 0)) own = Box::whole(Shape(box.extent.size(), 1));
    if (new_axis_) {
      own.begin.erase(own.begin.begin() + static_cast<Index>(axis_));
      own.extent.erase(own.extent.begin() + static_cast<Index>(axis_));
    }
    shapes.push_back(boxes.emplace_back(own).extent);
  }
  return {std::make_unique<JoinProblem>(output->dtype, shapes, axis_, new_axis_, absent), boxes};
}

}  // namespace gpukit
