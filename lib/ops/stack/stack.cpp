#include "lib/ops/stack/join.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

Metadata metadata_of_stack(const Request& request, size_t axis) {
  const Metadata& first = request.inputs[0].metadata;
  const size_t rank = request.inputs[0].rank();
  IndexMap map = IndexMap::identity(request.inputs[0].shape);
  map.axes.insert(map.axes.begin() + static_cast<Index>(axis), {std::ssize(request.inputs)});
  Metadata metadata{.geometry = joined_geometry(request, map)};
  if (first.picture() && all_share(request, &Metadata::geometry))
    metadata.geometry.resolution = first.geometry.resolution;
  if (axis == 1 && rank == 1) metadata.take_rows(first);
  if (axis == 0 && (first.picture() || first.stack())) {
    metadata.dims = kUnnamedAxis + first.dims;
    metadata.alpha = first.alpha;
    metadata.bands = first.bands;
    if (all_share(request, &Metadata::colours)) metadata.colours = first.colours;
  }
  if (first.dims == "YX" && axis == 2) metadata.dims = "YXC";
  const auto unshifted = [](const Spec& input) { return !input.metadata.centred && input.metadata.amplitude == 0; };
  if (all_share(request, &Metadata::levels) && std::ranges::all_of(request.inputs, unshifted))
    metadata.levels = first.levels;
  metadata.computed = first.computed || !share_value_unit(request);
  if (all_share(request, &Metadata::no_data)) metadata.no_data = first.no_data;
  if (all_share(request, &Metadata::time_unit)) metadata.time_unit = first.time_unit;
  const auto has_name = [](const Spec& input) { return input.metadata.columns.size() == 1; };
  if (axis == 1 && rank == 1 && std::ranges::all_of(request.inputs, has_name)) {
    for (const Spec& input : request.inputs) metadata.columns.push_back(input.metadata.columns[0]);
  }
  if (axis == 1 && rank == 1 && all_share(request, &Metadata::sample_rate)) metadata.sample_rate = first.sample_rate;
  if (all_share(request, &Metadata::origin)) metadata.origin.record = first.origin.record;
  return metadata;
}

class Stack final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--axis", axis_, -64, 64,
                  "Where the new axis goes. Default: 0. With -1, grey pictures become channels.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty() && around.previous == Surroundings::Previous::kNone)
      refuse("stack takes one array or more, as in: gpukit stack darks/*.tif -o darks.npy");
    return {std::move(words)};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& first = request.inputs[0];
    for (size_t i = 1; i < request.inputs.size(); ++i) {
      if (request.inputs[i].shape != first.shape)
        refuse("{} and {}, but all must have the same shape.", request.describe_input(0), request.describe_input(i));
    }
    require_common_rows(request);
    require_common_order(request, true);
    const DType dtype = joined_type(request);
    const Index places = std::ssize(shape_of_elements(first)) + 1;
    if (axis_ < -places || axis_ >= places)
      refuse("{}, so --axis must be from {} to {}.", request.describe_input(0), -places, places - 1);
    const auto axis = static_cast<size_t>(modulo(axis_, places));
    auto problem = std::make_unique<JoinProblem>(dtype, std::vector(request.inputs.size(), first.shape), axis, true);
    problem->output->metadata = metadata_of_stack(request, axis);
    return problem;
  }

 private:
  Index axis_ = 0;
};

}  // namespace

Declaration declare_stack() {
  return {
      .name = "stack",
      .summary = "Join arrays of one shape along a new axis. A folder stands for its files, in natural order.",
      .inputs = {"A"},
      .words = "A...",
      .variants = {{"strided", Backend::kKernel, "a word per thread", 0.8},
                   {"rows", Backend::kCpu, "on all threads", 0.8}},
      .examples = {"stack data/a.npy data/a.npy data/a.npy then eval 'median(x, axis=0)' -o median.npy"},
      .stacks = true,
      .make = make_operation<Stack>,
  };
}

}  // namespace gpukit
