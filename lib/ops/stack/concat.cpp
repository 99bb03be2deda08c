#include "lib/core/derive.hpp"
#include "lib/model/forwarding.hpp"
#include "lib/ops/stack/join.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

bool names_columns(const Spec& input) { return !input.metadata.columns.empty(); }

// Beside named columns, one without a name is called after its place, such as column_3.
std::vector<std::string> columns_of_concat(const Request& request, size_t axis) {
  const auto named = std::ranges::find_if(request.inputs, names_columns);
  if (named == request.inputs.end()) return {};
  if (axis == 0) return named->metadata.columns;
  std::vector<std::string> columns;
  for (const Spec& input : request.inputs) {
    const auto& own = input.metadata.columns;
    for (Index i = 0; i < input.shape[1]; ++i)
      columns.push_back(i < std::ssize(own) ? own[i] : fmt::format("column_{}", columns.size() + 1));
  }
  return columns;
}

// Likewise, among named rows, one without a name is called row_3.
std::shared_ptr<const RowNames> rows_of_concat(const Request& request, size_t axis) {
  const auto named =
      std::ranges::find_if(request.inputs, [](const Spec& input) { return input.metadata.row_names != nullptr; });
  if (named == request.inputs.end()) return nullptr;
  if (axis == 1) return named->metadata.row_names;
  RowNames rows{named->metadata.row_names->title};
  for (const Spec& input : request.inputs) {
    const auto& own = input.metadata.row_names;
    for (Index i = 0; i < input.shape[0]; ++i)
      rows.names.push_back(own && i < std::ssize(own->names) ? own->names[i]
                                                             : fmt::format("row_{}", rows.names.size() + 1));
  }
  return std::make_shared<RowNames>(std::move(rows));
}

// The first input's, continued along the axis, less what the others do not share.
Metadata metadata_of_concat(const Request& request, size_t axis, Index length) {
  const Spec& first = request.inputs[0];
  IndexMap map = IndexMap::identity(first.shape);
  map.axes[axis].extent = length;
  Metadata metadata = joined_metadata(request, map);
  if (!all_share(request, &Metadata::dims) && !metadata.picture()) metadata.dims.clear();
  if (first.rank() <= 2) {
    metadata.columns = columns_of_concat(request, axis);
    metadata.row_names = rows_of_concat(request, axis);
  }
  return metadata;
}

void require_same_columns(const Request& request) {
  compare_inputs(request, names_columns, [&](size_t a, size_t b) {
    const auto& columns = request.inputs[a].metadata.columns;
    const auto& others = request.inputs[b].metadata.columns;
    if (columns != others)
      refuse("the columns of {} are {}, but those of {} are {}. Put them in one order with --columns.",
             request.names[a], excerpt(join(columns, ", ")), request.names[b], excerpt(join(others, ", ")));
  });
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
    }
    if (axis == 0) require_same_columns(request);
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
