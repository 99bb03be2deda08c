#include "lib/ops/histogram/histogram.hpp"

#include "lib/arrays/records.hpp"
#include "lib/core/chart.hpp"

namespace gpukit {
namespace {

constexpr Index kColumns = 3;  // low, high, count

Elements elements_of(const Array& array) { return {array.data(), array.dtype()}; }

Limits range_of(const Array& values, const Workspace& place) {
  return finite_range(elements_of(values), values.spec.stored(), place);
}

class Histogram final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--bins", bins_, 1, Index{1} << 24, "The number of bins. Default: 256.");
    options.value("--limits", "LO,HI", limits_, parse_reals,
                  "The first and the last edge. Default: the least and the greatest finite value.");
  }

  void resolve(const Loader& /*load*/) override {
    if (!limits_.empty() && (limits_.size() != 2 || limits_[0] > limits_[1]))
      refuse("--limits takes two numbers, the lower first.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    if (is_complex(input.dtype))
      refuse("{} is complex, and such values have no order. Make it real first, with eval 'abs(x)' or eval x.real.",
             request.names[0]);
    require_no_fields(input, request.names[0]);
    return std::make_unique<HistogramProblem>(
        Spec{input.dtype, input.shape}, bins_,
        limits_.empty() ? std::nullopt : std::optional(Limits{limits_[0], limits_[1]}));
  }

 private:
  Index bins_ = 256;
  std::vector<double> limits_;
};

}  // namespace

RangeProblem::RangeProblem(const Spec& values) {
  inputs = {values};
  output = {DType::kFloat64, {2}};
}

Step RangeProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [](const Run& run) {
    run.workspace.put(run.output.data(), range_of(run.input(), run.workspace).data(), sizeof(Limits));
  };
}

std::optional<Fold> RangeProblem::fold() const {
  const auto limits = std::make_shared<Limits>(kNoValues);
  return Fold{
      inputs[0].shape,
      [this](const Box& box) { return Tile{std::make_unique<RangeProblem>(Spec{inputs[0].dtype, box.extent}), {box}}; },
      [limits](const Box& /*box*/, const Array& partial) { widen(*limits, partial.data<double>()); },
      [limits](const Run& run) { std::ranges::copy(*limits, run.output.data<double>()); }};
}

HistogramProblem::HistogramProblem(const Spec& values, Index bins, std::optional<Limits> limits, bool takes_range)
    : bins_(bins), limits_(limits) {
  inputs = {values};
  if (takes_range) inputs.push_back({DType::kFloat64, {2}});
  output = table_spec(bins, {{"low", DType::kFloat64}, {"high", DType::kFloat64}, {"count", DType::kInt64}});
  output->metadata.chart =
      std::make_shared<Chart>(Chart{.kind = Chart::Kind::kBars, .across = {"Value"}, .up = {"Count"}});
  keeps_records = true;
}

Cost HistogramProblem::cost(const Variant& variant) const {
  const double passes = limits_ || inputs.size() > 1 ? 1 : 2;
  return {passes * footprint(), passes * (variant.on_gpu() ? 30 : 200) * static_cast<double>(inputs[0].stored()), 6,
          16 * bins_ + inputs[0].stored() / 4};
}

// As NumPy's: a float32 array has float32 edges, and a range of one value is widened by a half on either side.
std::vector<double> HistogramProblem::edges_for(const Run& run) const {
  Limits limits = limits_ ? *limits_ : inputs.size() > 1 ? Limits() : range_of(run.input(), run.workspace);
  if (inputs.size() > 1) run.workspace.get(limits.data(), run.input(1).data(), sizeof limits);
  if (limits[0] > limits[1]) limits = {0, 1};
  if (limits[0] == limits[1]) limits = {limits[0] - 0.5, limits[1] + 0.5};
  const bool single = inputs[0].dtype == DType::kFloat32 && std::max(-limits[0], limits[1]) <= kHighest<float>;
  std::vector<double> edges = even_edges(limits, bins_, single && !limits_);
  for (double& edge : edges) edge = single ? static_cast<float>(edge) : edge;
  return edges;
}

Step HistogramProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    const std::vector<double> edges = edges_for(run);
    if (std::ranges::adjacent_find(edges) != edges.end())
      fail(ErrorKind::kAnswer,
           "the range from {} to {} is too narrow for {} bins. Lower --bins, or subtract an offset first.", edges[0],
           edges.back(), bins_);
    const std::vector<unsigned long long> counts =
        count_in_bins(elements_of(run.input()), inputs[0].stored(), edges, run.workspace);
    std::vector<double> table;
    for (Index bin = 0; bin < bins_; ++bin)
      table.insert(table.end(), {edges[bin], edges[bin + 1], static_cast<double>(counts[bin])});
    run.workspace.put(run.output.data(), table.data(), output->bytes());
  };
}

std::optional<Fold> HistogramProblem::fold() const {
  if (!limits_ && inputs.size() == 1) return std::nullopt;
  const auto table = std::make_shared<std::vector<double>>();
  const auto part = [this](const Box& box) {
    Tile tile{std::make_unique<HistogramProblem>(Spec{inputs[0].dtype, box.extent}, bins_, limits_, inputs.size() > 1),
              {box}};
    if (inputs.size() > 1) tile.inputs.push_back(Box::whole(inputs[1].shape));
    return tile;
  };
  const auto add = [table](const Box& /*box*/, const Array& partial) {
    table->resize(static_cast<size_t>(partial.spec.stored()));
    for (Index i = 0; i < partial.spec.stored(); ++i)
      (*table)[i] = partial.data<double>()[i] + (i % kColumns == kColumns - 1 ? (*table)[i] : 0);
  };
  return Fold{inputs[0].shape, part, add,
              [table](const Run& run) { std::ranges::copy(*table, run.output.data<double>()); }};
}

std::vector<Subproblem> HistogramProblem::expand() const {
  std::vector<Subproblem> parts;
  parts.push_back({std::make_unique<RangeProblem>(inputs[0]), {0}});
  parts.push_back({std::make_unique<HistogramProblem>(inputs[0], bins_, std::nullopt, true), {0, 1}});
  return parts;
}

Declaration declare_histogram() {
  return {
      .name = "histogram",
      .summary =
          "Count the values in bins of equal width, as numpy.histogram does. The result is a table of low, high and "
          "count, or a plot if -o is a picture.",
      .inputs = {"A"},
      .variants = {{"shared", Backend::kKernel, "each block counts in shared memory", 0.5},
                   {"threaded", Backend::kCpu, "each thread counts its share", 0.5}},
      .examples = {"histogram data/scene.png --bins 16 -o levels.csv",
                   "histogram data/a.npy --limits=-3,3 -o counts.npy"},
      .bench = {{1 << 12, 1 << 16, 1 << 20, 1 << 24}, {"normal --shape {n}"}},
      .make = make_operation<Histogram>,
  };
}

}  // namespace gpukit
