#include "lib/ops/measure/measure.hpp"

#include <algorithm>

#include "lib/arrays/records.hpp"
#include "lib/device/for_each.hpp"
#include "lib/primitives/agreement.hpp"
#include "lib/primitives/sorting/sorting.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

// The axis that the values have beyond the labels'. Without letters, channels come last.
std::optional<size_t> find_channel_axis(const Request& request) {
  const Spec& labels = request.inputs[0];
  const Spec& values = request.inputs[1];
  if (is_complex(values.dtype))
    refuse(
        "{} holds complex numbers, but measure takes real ones. Make it real first, with eval 'abs(x)' or eval x.real.",
        request.names[1]);
  Shape shape = values.shape;
  std::string dims = values.metadata.dims;
  std::optional<size_t> axis;
  if (values.rank() == labels.rank() + 1) axis = dims.empty() ? labels.rank() : dims.find('C');
  if (axis && *axis < shape.size() && shape[*axis] > 0) {
    shape.erase(shape.begin() + static_cast<Index>(*axis));
    if (!dims.empty()) dims.erase(*axis, 1);
  }
  if (shape != labels.shape) {
    refuse("{} and {}, but the values must have the labels' shape, with or without an axis C of channels.",
           request.describe_input(0), request.describe_input(1));
  }
  const std::string& own = labels.metadata.dims;
  if (own != dims && !dims.empty() && std::ranges::is_permutation(own, dims))
    refuse("{} has the axes {}, but {} has {}. Reorder one with transpose.", request.names[0], own, request.names[1],
           dims);
  return axis;
}

// The labels' Spec, with the values' letters and spacings where it has none of its own.
Spec placed_labels(const Request& request, std::optional<size_t> channel_axis) {
  Spec labels = request.inputs[0];
  if (request.inputs.size() == 1) return labels;
  Metadata other = request.inputs[1].metadata;
  if (channel_axis && !other.dims.empty()) other.dims.erase(*channel_axis, 1);
  if (channel_axis && !other.geometry.scales.empty())
    other.geometry.scales.erase(other.geometry.scales.begin() + static_cast<Index>(*channel_axis));
  Metadata& own = labels.metadata;
  if (own.dims.empty() || (own.dims.find(kUnnamedAxis) != std::string::npos && !other.dims.empty()))
    own.dims = other.dims;
  if (!own.geometry.has_spacing()) own.geometry.scales = other.geometry.scales;
  return labels;
}

Spec object_table(const Spec& labels, const Measuring& measuring) {
  const Space& space = measuring.space;
  const auto letter_of = [&](size_t axis, const std::string& otherwise) {
    const std::string& dims = labels.metadata.dims;
    return dims.empty() || dims[axis] == kUnnamedAxis ? otherwise : lower_case(dims.substr(axis, 1));
  };
  std::vector<std::pair<std::string, DType>> columns;
  for (size_t axis = 0; axis < labels.rank(); ++axis) {
    if (std::ranges::count(space.axes, axis) == 0)
      columns.emplace_back(letter_of(axis, fmt::format("axis_{}", axis)), DType::kInt64);
  }
  columns.insert(columns.end(), {{"label", DType::kInt64}, {"size", DType::kInt64}});
  if (space.unit) columns.emplace_back("volume", DType::kFloat64);
  for (const std::string name : {"centroid_", "min_", "max_"}) {
    for (size_t nth = 0; nth < space.axes.size(); ++nth) {
      columns.emplace_back(name + letter_of(space.axes[nth], {"zyx"[space.kernel_axis(nth)]}),
                           name == "centroid_" ? DType::kFloat64 : DType::kInt64);
    }
  }
  columns.insert(columns.end(), {{"axis_major", DType::kFloat64}, {"axis_minor", DType::kFloat64}});
  for (Index channel = 0; channel < measuring.layout.channels; ++channel) {
    for (const std::string name : {"mean", "std", "min", "max", "sum"})
      columns.emplace_back(measuring.channel_axis ? fmt::format("{}_c{}", name, channel) : name, DType::kFloat64);
  }
  Spec table = table_spec(1, columns);
  table.metadata.length_unit = space.unit.value_or("");
  return table;
}

class Measure final : public Operation {
 public:
  void declare(Options& options) override { declare_space_axes(options, axes_); }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const bool has_values = request.inputs.size() > 1;
    const std::optional<size_t> channel_axis = has_values ? find_channel_axis(request) : std::nullopt;
    if (has_values) require_common_grid(request);
    const Spec labels = placed_labels(request, channel_axis);
    Measuring measuring{Space(labels, request.names[0], axes_), channel_axis};
    Space& space = measuring.space;
    space.find_spacing(labels);
    const bool narrow = !is_floating(labels.dtype) && size_of(labels.dtype) < 4;
    std::vector<Spec> arrays{{narrow ? DType::kInt32 : labels.dtype, labels.shape}};
    TableLayout& layout = measuring.layout;
    if (has_values) {
      const Spec& values = arrays.emplace_back(Spec{request.inputs[1].dtype, request.inputs[1].shape});
      layout.channels = channel_axis ? values.shape[*channel_axis] : 1;
      layout.levels = values.dtype == DType::kUint8 || values.dtype == DType::kUint16;
    }
    layout.leading = static_cast<int>(labels.rank() - space.axes.size());
    layout.first_axis = static_cast<int>(space.kernel_axis(0));
    layout.spaced = space.unit.has_value();
    std::ranges::copy(space.spacing, layout.spacing);
    const Spec table = object_table(labels, measuring);
    layout.columns = table.shape[1];
    return std::make_unique<MeasureProblem>(arrays, table, measuring.within(labels.shape));
  }

 private:
  std::vector<AxisName> axes_;
};

}  // namespace

// The table's length is a stand-in, since the step makes the table itself.
MeasureProblem::MeasureProblem(std::vector<Spec> arrays, Spec table, Measuring measuring)
    : measuring_(std::move(measuring)) {
  inputs = std::move(arrays);
  output = std::move(table);
  length_varies = keeps_records = true;
  note = measuring_.space.note;
}

Cost MeasureProblem::cost(const Variant& /*variant*/) const {
  const TableLayout& layout = measuring_.layout;
  const auto passes = static_cast<double>(std::max<Index>(1, layout.channels * (layout.levels ? 1 : 2)));
  const auto volumes = static_cast<double>(Arrangement(inputs[0].shape, measuring_.space.axes).stack().count);
  return {passes * footprint(), passes * 60 * static_cast<double>(inputs[0].stored()), (20 + passes) * volumes,
          measuring_.scratch(inputs)};
}

Step MeasureProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    const Workspace& place = run.workspace;
    const Index columns = measuring_.layout.columns;
    VolumeTallies tallies(measuring_, run);
    std::vector<Array> tables;
    Index rows = 0;
    for (Index volume = 0; volume < tallies.volumes(); ++volume) {
      const Index count = tallies.begin(volume);
      if (count == 0) continue;
      tallies.add_shares(volume);
      const auto labels = place.scratch<Index>(count);
      make_sorter({DType::kInt64, 1, count}, place)(tallies.table().slots.claimed, labels.get(), place);
      Array& table = tables.emplace_back(place.allocate({DType::kFloat64, {count, columns}}));
      for_each(place, count, WriteRows{measuring_.layout, tallies.table(), volume, labels.get(), table.data<double>()},
               256);
      rows += count;
    }
    run.output = place.allocate({DType::kFloat64, {rows, columns}, std::nullopt, output->metadata});
    std::byte* next = run.output.data();
    for (const Array& table : tables) {
      copy_strided(table.data(), next, sizeof(double), {{table.spec.stored(), 1, 1}}, place);
      next += table.spec.bytes();
    }
    run.result.facts = {{"count", rows}};
  };
}

Declaration declare_measure() {
  return {
      .name = "measure",
      .summary =
          "Make a table with a row for each labelled object: its size, place and shape, and the statistics of A within "
          "it.",
      .inputs = {"LABELS", "A"},
      .optional_inputs = 1,
      .variants = {{"tiles", Backend::kKernel, "a warp sums each label of its tile, and adds that to a hash table",
                    0.5},
                   {"runs", Backend::kCpu, "the same for each run of a row, on all threads", 0.5}},
      .examples = {"convert data/scene.png --as rgb then eval 'mean(rgb, axis=C)' then threshold then label then "
                   "measure _ rgb -o objects.csv"},
      .bench = {{64, 256, 1024, 4096}, {"identity --shape {n}x{n} --dtype int32"}},
      .hints = {.quiet = true},
      .make = make_operation<Measure>,
  };
}

}  // namespace gpukit
