#include "lib/arrays/sparsity.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/core/file_header.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

// Every array gets every name, so that a batch's table has the same columns whatever its first input is.
template <class T>
Fact only_if(bool applies, T value) {
  return applies ? Fact(std::move(value)) : Fact();
}

Facts value_facts(const Spec& spec, const std::optional<Statistics>& statistics) {
  const Statistics s = statistics.value_or(Statistics());
  return {{"shape", spec.shape},
          {"dtype", std::string(name_of(spec.dtype))},
          {"sparse", spec.sparse()},
          {"stored", spec.stored()},
          {"min", only_if(s.finite > 0, s.lowest)},
          {"max", only_if(s.finite > 0, s.highest)},
          {"mean", only_if(s.finite > 0, s.mean)},
          {"std", only_if(s.finite > 0, std::sqrt(s.squares / static_cast<double>(s.finite)))},
          {"nan", only_if(statistics.has_value(), s.nans)},
          {"inf", only_if(statistics.has_value(), s.infinities)}};
}

Facts file_facts(const Spec& spec) {
  const Metadata& m = spec.metadata;
  const bool pictures = m.picture() || m.stack();
  const bool sound = m.sample_rate > 0;
  std::vector<std::string> fields;
  for (const Field& field : m.origin.record.value_or(Record()).fields) fields.push_back(field.name);
  FactList spacing{std::vector<Fact>(spec.rank())};
  FactList units = spacing;
  for (size_t axis = 0; axis < m.geometry.scales.size(); ++axis) {
    if (m.geometry.scales[axis].spacing != 0) spacing.items[axis] = std::abs(m.geometry.scales[axis].spacing);
    if (!m.geometry.scales[axis].unit.empty()) units.items[axis] = m.geometry.scales[axis].unit;
  }
  const auto& header = m.geometry.placement.header;
  return {{"format", only_if(!m.origin.format.empty(), std::string(m.origin.format))},
          {"fields", only_if(!fields.empty(), printable(join(fields, ", ")))},
          {"columns", only_if(!m.columns.empty(), m.columns)},
          {"dims", only_if(!m.dims.empty() && m.dims.find(kUnnamedAxis) == std::string::npos, m.dims)},
          {"spacing", spacing},
          {"unit", units},
          {"pages", only_if(pictures, m.origin.pages)},
          {"alpha", only_if(pictures, m.alpha)},
          {"icc_profile_bytes", only_if(pictures, Index{std::ssize(m.colours.profile)})},
          {"dpi_x", only_if(m.geometry.resolution.known(), m.geometry.resolution.x)},
          {"dpi_y", only_if(m.geometry.resolution.known(), m.geometry.resolution.y)},
          {"sample_rate", !sound                                      ? Fact()
                          : m.sample_rate == std::rint(m.sample_rate) ? Fact(static_cast<Index>(m.sample_rate))
                                                                      : Fact(m.sample_rate)},
          {"seconds", only_if(sound, sound ? static_cast<double>(spec.shape[0]) / m.sample_rate : 0)},
          {"header", header && !header->entries.empty() ? Fact(FactMap{header->entries}) : Fact()},
          {"contents", m.origin.contents ? Fact(m.origin.contents->members) : Fact()}};
}

Facts sparse_facts(const Spec& spec, const Sparsity& s) {
  const bool sparse = spec.sparse();
  const std::string symmetry = s.symmetric        ? "symmetric"
                               : s.hermitian      ? "hermitian"
                               : s.skew_symmetric ? "skew-symmetric"
                                                  : "general";
  const auto rows = static_cast<double>(sparse ? std::max<Index>(spec.shape[0], 1) : 1);
  return {{"symmetry", only_if(sparse, symmetry)},
          {"symmetric_pattern", only_if(sparse, s.symmetric_pattern)},
          {"diagonal_zero", only_if(sparse, s.zero_diagonal)},
          {"diagonal_positive", only_if(sparse, s.positive_diagonal)},
          {"diagonal_negative", only_if(sparse, s.negative_diagonal)},
          {"row_length_min", only_if(sparse, s.shortest_row)},
          {"row_length_mean", only_if(sparse, static_cast<double>(spec.stored()) / rows)},
          {"row_length_max", only_if(sparse, s.longest_row)},
          {"empty_rows", only_if(sparse, s.empty_rows)},
          {"bandwidth", only_if(sparse, s.bandwidth)}};
}

// A container of which no array was chosen has only its format and its contents.
Facts all_facts(const Spec& spec, const std::optional<Statistics>& statistics, const Sparsity& sparsity = {}) {
  Facts facts = value_facts(spec, statistics);
  for (const Facts& more : {file_facts(spec), sparse_facts(spec, sparsity)})
    facts.insert(facts.end(), more.begin(), more.end());
  const auto& contents = spec.metadata.origin.contents;
  for (auto& [name, fact] : facts) {
    if (contents && !contents->one_is_read && name != "format" && name != "contents") fact = {};
  }
  return facts;
}

// Its result is the bytes of one tile's Statistics.
class TileStatistics final : public Problem {
 public:
  explicit TileStatistics(const Spec& tile) {
    inputs = {tile};
    output = {DType::kUint8, {sizeof(Statistics)}};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [](const Run& run) { *run.output.data<Statistics>() = statistics_of(run.input(), run.workspace.workers); };
  }
};

class InfoProblem final : public Problem {
 public:
  InfoProblem(const Spec& input, bool brief) : brief_(brief) { inputs = {input}; }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) {
      const Array& array = run.input();
      const Workers& workers = run.workspace.workers;
      run.result.facts = all_facts(array.spec, brief_ ? std::nullopt : std::optional(statistics_of(array, workers)),
                                   array.spec.sparse() ? sparsity_of(array, workers) : Sparsity());
    };
  }

  // With --brief there is one tile, and it has no elements.
  [[nodiscard]] std::optional<Fold> fold() const override {
    const Spec& input = inputs[0];
    if (input.sparse() || input.stored() == 0 || input.rank() == 0) return std::nullopt;
    const auto total = std::make_shared<Statistics>();
    return Fold{
        brief_ ? Shape{1} : input.shape,
        [this, &input](const Box& box) {
          const Box read = brief_ ? Box::whole(Shape(input.rank())) : box;
          return Tile{std::make_unique<TileStatistics>(Spec{input.dtype, read.extent}), {read}};
        },
        [total](const Box& /*box*/, const Array& partial) { *total = merge(*total, *partial.data<Statistics>()); },
        [this, total](const Run& run) {
          run.result.facts = all_facts(inputs[0], brief_ ? std::nullopt : std::optional(*total));
        }};
  }

 private:
  bool brief_;
};

class Info final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--brief", brief_, "Leave out the statistics, so that a large file's values need not be read.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<InfoProblem>(request.inputs[0], brief_);
  }

 private:
  bool brief_ = false;
};

}  // namespace

Declaration declare_info() {
  return {
      .name = "info",
      .summary = "Describe a file: shape, type, statistics, axes and header, and what a container holds.",
      .inputs = {"A"},
      .variants = {{"host", Backend::kCpu, "on the CPU"}},
      .examples = {"info data/scene.png", "sobel data/scene.png then info --json"},
      .plain = true,
      .hints = {.reports_only = true, .lists_containers = true},
      .make = make_operation<Info>,
  };
}

}  // namespace gpukit
