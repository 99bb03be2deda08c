#include "lib/core/derive.hpp"
#include "lib/model/forwarding.hpp"
#include "lib/ops/stack/join.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

// The first input's, continued along the axis, less what the others do not share.
Metadata metadata_of_concat(const Request& request, size_t axis, Index length) {
  const Spec& first = request.inputs[0];
  IndexMap map = IndexMap::identity(first.shape);
  map.axes[axis].extent = length;
  Metadata metadata = derive(first, map).metadata;
  metadata.geometry = joined_geometry(request, map);
  if (!all_share(request, &Metadata::levels)) metadata.levels = {};
  if (!all_share(request, &Metadata::colours)) metadata.colours = {};
  if (!all_share(request, &Metadata::no_data)) metadata.no_data.reset();
  if (!all_share(request, &Metadata::rounds_to)) metadata.rounds_to.reset();
  if (!all_share(request, &Metadata::time_unit)) metadata.time_unit.clear();
  if (!all_share(request, &Metadata::dims) && !metadata.picture()) metadata.dims.clear();
  metadata.alpha &= all_share(request, &Metadata::alpha);
  RowNames rows{first.metadata.row_names ? first.metadata.row_names->title : ""};
  for (const Spec& input : request.inputs) {
    const Metadata& own = input.metadata;
    metadata.computed |= own.computed;
    if (axis == 1) metadata.columns.insert(metadata.columns.end(), own.columns.begin(), own.columns.end());
    if (axis == 0 && own.row_names)
      rows.names.insert(rows.names.end(), own.row_names->names.begin(), own.row_names->names.end());
  }
  if (axis == 1 && std::ssize(metadata.columns) != length) metadata.columns.clear();
  if (axis == 0 && length > 0 && std::ssize(rows.names) == length)
    metadata.row_names = std::make_shared<RowNames>(std::move(rows));
  return metadata;
}

// Sounds may differ in length here, and tables in the order of their columns. Neither may pass unnoticed.
void require_same_meaning(const Request& request, size_t axis, size_t other) {
  const Metadata& first = request.inputs[0].metadata;
  const Metadata& own = request.inputs[other].metadata;
  if (first.sample_rate > 0 && own.sample_rate > 0 && own.sample_rate != first.sample_rate) {
    refuse("{} has a sample rate of {} Hz, but {} has {} Hz. Resample one of them first.", request.names[0],
           first.sample_rate, request.names[other], own.sample_rate);
  }
  if (axis == 0 && !first.columns.empty() && !own.columns.empty() && own.columns != first.columns) {
    refuse("the columns of {} are {}, but those of {} are {}. Put them in one order with --columns.", request.names[0],
           excerpt(join(first.columns, ", ")), request.names[other], excerpt(join(own.columns, ", ")));
  }
}

class Concat final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--axis", "N", axis_, parse_axis, "The axis to join along: a number or a letter. Default: 0.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty() && around.previous == Surroundings::Previous::kNone)
      refuse("concat takes one array or more, as in: gpukit concat a.npy b.npy -o both.npy");
    return {std::move(words)};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& first = request.inputs[0];
    const size_t axis =
        find_axis(axis_, {first.dtype, shape_of_elements(first), {}, {.dims = first.metadata.dims}}, request.names[0]);
    if (request.inputs.size() == 1 && !first.sparse()) return forwarding(first);
    std::vector<Shape> shapes;
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      Shape others = shapes.emplace_back(request.inputs[i].shape);
      if (axis < others.size()) others[axis] = first.shape[axis];
      if (others != first.shape)
        refuse("{} and {}, but they may differ only along axis {}.", request.describe_input(0),
               request.describe_input(i), axis);
      require_same_meaning(request, axis, i);
    }
    if (axis > 0) require_common_rows(request);
    auto problem = std::make_unique<JoinProblem>(joined_type(request), shapes, axis, false);
    problem->output->metadata = metadata_of_concat(request, axis, problem->output->shape[axis]);
    return problem;
  }

 private:
  AxisName axis_;
};

}  // namespace

Declaration declare_concat() {
  return {
      .name = "concat",
      .summary = "Join arrays along an existing axis, as numpy.concatenate does.",
      .inputs = {"A"},
      .words = "A...",
      .variants = {{"strided", Backend::kKernel, "a word per thread", 0.8},
                   {"rows", Backend::kCpu, "on all threads", 0.8}},
      .examples = {"concat data/scene.png data/scene.png --axis X -o pair.png"},
      .keeps_looks = true,
      .make = make_operation<Concat>,
  };
}

}  // namespace gpukit
