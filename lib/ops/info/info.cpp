#include "lib/arrays/sparsity.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

// Every array gets every name, so that a batch's table has the same columns whatever its first input is.
template <class T>
Fact only_if(bool applies, T value) {
  return applies ? Fact(std::move(value)) : Fact();
}

Facts value_facts(const Array& array, const Workers& workers) {
  const Statistics s = statistics_of(array, workers);
  return {{"shape", array.shape()},
          {"dtype", std::string(name_of(array.dtype()))},
          {"sparse", array.spec.sparse()},
          {"stored", array.spec.stored()},
          {"min", only_if(s.finite > 0, s.lowest)},
          {"max", only_if(s.finite > 0, s.highest)},
          {"mean", only_if(s.finite > 0, s.mean)},
          {"std", only_if(s.finite > 0, std::sqrt(s.squares / static_cast<double>(s.finite)))},
          {"nan", s.nans},
          {"inf", s.infinities}};
}

Facts file_facts(const Spec& spec) {
  const Metadata& m = spec.metadata;
  const bool pictures = m.picture() || m.stack();
  const bool sound = m.sample_rate > 0;
  std::vector<std::string> fields;
  for (const Field& field : m.origin.record.value_or(Record()).fields) fields.push_back(field.name);
  FactList spacing{std::vector<Fact>(spec.rank())};
  FactList units = spacing;
  for (size_t axis = 0; axis < m.scales.size(); ++axis) {
    if (m.scales[axis].spacing != 0) spacing.items[axis] = std::abs(m.scales[axis].spacing);
    if (!m.scales[axis].unit.empty()) units.items[axis] = m.scales[axis].unit;
  }
  return {
      {"format", only_if(!m.origin.format.empty(), std::string(m.origin.format))},
      {"fields", only_if(!fields.empty(), printable(join(fields, ", ")))},
      {"columns", only_if(!m.columns.empty(), m.columns)},
      {"dims", only_if(!m.dims.empty() && m.dims.find(kUnnamedAxis) == std::string::npos, m.dims)},
      {"spacing", spacing},
      {"unit", units},
      {"pages", only_if(pictures, m.origin.pages)},
      {"alpha", only_if(pictures, m.alpha)},
      {"icc_profile_bytes", only_if(pictures, Index{std::ssize(m.profile)})},
      {"dpi_x", only_if(m.resolution.known(), m.resolution.x)},
      {"dpi_y", only_if(m.resolution.known(), m.resolution.y)},
      {"sample_rate", only_if(sound, m.sample_rate)},
      {"seconds", only_if(sound, sound ? static_cast<double>(spec.shape[0]) / static_cast<double>(m.sample_rate) : 0)}};
}

Facts sparse_facts(const Array& array, const Workers& workers) {
  const bool sparse = array.spec.sparse();
  const Sparsity s = sparse ? sparsity_of(array, workers) : Sparsity();
  const std::string symmetry = s.symmetric        ? "symmetric"
                               : s.hermitian      ? "hermitian"
                               : s.skew_symmetric ? "skew-symmetric"
                                                  : "general";
  const auto rows = static_cast<double>(sparse ? std::max<Index>(array.shape()[0], 1) : 1);
  return {{"symmetry", only_if(sparse, symmetry)},
          {"symmetric_pattern", only_if(sparse, s.symmetric_pattern)},
          {"diagonal_zero", only_if(sparse, s.zero_diagonal)},
          {"diagonal_positive", only_if(sparse, s.positive_diagonal)},
          {"diagonal_negative", only_if(sparse, s.negative_diagonal)},
          {"row_length_min", only_if(sparse, s.shortest_row)},
          {"row_length_mean", only_if(sparse, static_cast<double>(array.spec.stored()) / rows)},
          {"row_length_max", only_if(sparse, s.longest_row)},
          {"empty_rows", only_if(sparse, s.empty_rows)},
          {"bandwidth", only_if(sparse, s.bandwidth)}};
}

Facts all_facts(const Array& array, const Workers& workers) {
  Facts facts = value_facts(array, workers);
  for (const Facts& more : {file_facts(array.spec), sparse_facts(array, workers)})
    facts.insert(facts.end(), more.begin(), more.end());
  return facts;
}

class InfoProblem final : public Problem {
 public:
  explicit InfoProblem(const Spec& input) { inputs = {input}; }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [](const Run& run) { run.result.facts = all_facts(run.input(), run.workspace.workers); };
  }
};

class Info final : public Operation {
 public:
  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<InfoProblem>(request.inputs[0]);
  }
};

}  // namespace

Declaration declare_info() {
  return {
      .name = "info",
      .summary =
          "Describe a file: shape, type, statistics, and what is particular to pictures, sound or sparse matrices.",
      .inputs = {"A"},
      .variants = {{"host", Backend::kCpu, "on the CPU"}},
      .examples = {"info data/scene.png", "sobel data/scene.png then info --json"},
      .plain = true,
      .hints = {.reports_only = true},
      .make = make_operation<Info>,
  };
}

}  // namespace gpukit
