#include "lib/ops/threshold/threshold.hpp"

#include <algorithm>

#include "kernels/threshold/threshold.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/arrays/regions.hpp"
#include "lib/device/for_each.hpp"
#include "lib/model/part_problem.hpp"

namespace gpukit {
namespace {

using QuestionKind = ThresholdQuestion::Kind;

// Puts each group's values side by side.
Arrangement in_groups(const Shape& shape, const std::vector<size_t>& each) {
  std::vector<size_t> within = all_axes(shape.size());
  for (const size_t axis : each) std::erase(within, axis);
  return {shape, within};
}

// The numbers of the groups that a box meets, in their order within it.
std::vector<Index> groups_in(const Box& box, const Shape& shape, const std::vector<size_t>& each) {
  Box positions;
  Shape extents;
  for (const size_t axis : each) {
    positions.begin.push_back(box.begin[axis]);
    positions.extent.push_back(box.extent[axis]);
    extents.push_back(shape[axis]);
  }
  return flat_indices(positions, extents);
}

// For the nth of an arranged array's groups.
ThresholdQuestion::Answer answer_for(const ThresholdQuestion& question, const Array& grouped, Index nth, Index groups,
                                     const Workspace& place) {
  const Index count = grouped.spec.stored() / groups;
  const Elements values{grouped.data() + nth * count * size_of(grouped.dtype()), grouped.dtype()};
  if (question.kind == QuestionKind::kRange) {
    const Limits range = finite_range(values, count, place);
    return {range[0], range[1]};
  }
  if (question.kind == QuestionKind::kCounts) {
    const std::vector<unsigned long long> counts = count_in_bins(values, count, question.edges, place);
    return {counts.begin(), counts.end()};
  }
  ThresholdQuestion::Answer total = question.answer_for_nothing();
  if (question.kind == QuestionKind::kNone) return total;
  const Index run = place.card != nullptr ? 1 : kGrain;
  const Index combs = std::min<Index>(divide_up(count, place.card != nullptr ? 1024 : run), Index{1} << 16);
  const auto sides = place.scratch<Sides>(combs);
  for_each(place, combs, SidesOfComb{values, count, combs, run, question.origin, question.threshold, sides.get()}, 1);
  const std::vector<double> found =
      place.fetch(reinterpret_cast<const double*>(sides.get()), combs * std::ssize(total));
  for (Index comb = 0; comb < combs; ++comb) question.merge(total, &found[comb * total.size()]);
  return total;
}

Facts threshold_facts(const std::vector<double>& thresholds) {
  return {{"threshold",
           thresholds.size() == 1 ? Fact(thresholds[0]) : Fact(FactList{{thresholds.begin(), thresholds.end()}})}};
}

// Every round of the tiles answers one question of each group's search.
class TiledSearch {
 public:
  TiledSearch(const Spec& values, const Thresholding& settings)
      : values_(values),
        settings_(settings),
        searches_(groups_in(Box::whole(values.shape), values.shape, settings.each).size(),
                  {settings.method, values.dtype}) {
    begin_round();
  }

  [[nodiscard]] Tile ask(const Box& box) const {
    std::vector<const ThresholdQuestion*> questions;
    Index length = 0;
    for (const Index group : groups_in(box, values_.shape, settings_.each)) {
      questions.push_back(&searches_[group].question());
      length += std::ssize(totals_[group]);
    }
    auto problem = std::make_unique<PartProblem>();
    problem->inputs = {{values_.dtype, box.extent}};
    problem->output = {DType::kFloat64, {1}};
    problem->length_varies = true;
    problem->scratch = problem->inputs[0].bytes() + 2 * problem->inputs[0].stored() + 16 * length;  // with the mask
    problem->step = [questions, &each = settings_.each](const Run& run) {
      const Array grouped = in_groups(run.input().shape(), each).gather(run.input(), run.workspace);
      std::vector<double> answers;
      for (Index nth = 0; nth < std::ssize(questions); ++nth) {
        std::ranges::copy(answer_for(*questions[nth], grouped, nth, std::ssize(questions), run.workspace),
                          std::back_inserter(answers));
      }
      run.output = host_vector(DType::kFloat64, std::move(answers));
    };
    problem->reference = [questions, &each = settings_.each](Inputs originals, const Array& result, const Workers&) {
      Check check{0, 1e-9};
      for (Index nth = 0, next = 0; nth < std::ssize(questions); ++nth) {
        for (const double expected : plain_answer(*questions[nth], *originals[0], each, nth))
          check.error =
              worse(check.error, scaled_error(result.at(next++).re, expected, expected != 0 ? std::abs(expected) : 1));
      }
      return check;
    };
    return {std::move(problem), {box}};
  }

  void add(const Box& box, const Array& answers) {
    const double* next = answers.data<double>();
    for (const Index group : groups_in(box, values_.shape, settings_.each)) {
      searches_[group].question().merge(totals_[group], next);
      next += totals_[group].size();
    }
  }

  bool needs_another_round() {
    for (size_t group = 0; group < searches_.size(); ++group) searches_[group].take(totals_[group]);
    begin_round();
    return std::ranges::any_of(totals_, [](const auto& total) { return !total.empty(); });
  }

  [[nodiscard]] Thresholding found() const {
    Thresholding settled = settings_;
    for (const ThresholdSearch& search : searches_) settled.given.push_back(search.threshold());
    return settled;
  }

 private:
  void begin_round() {
    totals_.clear();
    for (const ThresholdSearch& search : searches_) totals_.push_back(search.question().answer_for_nothing());
  }

  const Spec& values_;
  const Thresholding& settings_;
  std::vector<ThresholdSearch> searches_;
  std::vector<ThresholdQuestion::Answer> totals_;
};

class Threshold final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", method_,
                   Choices<ThresholdMethod>{{"otsu", ThresholdMethod::kOtsu},
                                            {"triangle", ThresholdMethod::kTriangle},
                                            {"li", ThresholdMethod::kLi},
                                            {"yen", ThresholdMethod::kYen},
                                            {"mean", ThresholdMethod::kMean}},
                   "How to find the threshold, as scikit-image does. Default: otsu.");
    options.value("--value", "V", value_, parse_real, "Use this threshold.");
    options.value("--each", "AXES", each_, parse_axes,
                  "Find a threshold for each position along these axes, such as T. Each channel has its own anyway.");
  }

  void resolve(const Loader& /*load*/) override {
    if (value_ && (method_ || !each_.empty()))
      refuse("--value takes the place of --method and --each. Leave those out.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    if (is_complex(input.dtype))
      refuse("{} is complex, and such values have no order. Make it real first, with eval 'abs(x)'.", request.names[0]);
    if (input.rank() == 0 || input.rank() > kMaxRank || element_count(input.shape) == 0)
      refuse("{}, but threshold takes 1 to {} axes, none of them empty.", request.describe_input(0), kMaxRank);
    require_no_fields(input, request.names[0]);
    if (value_ && !is_floating(input.dtype) && size_of(input.dtype) == 8 && std::abs(*value_) >= 0x1p53)
      refuse("--value is too large to be exact. Compare such integers with eval.");
    Thresholding settings{method_.value_or(ThresholdMethod::kOtsu)};
    if (value_) settings.given = {comparable(*value_, input.dtype)};
    for (size_t axis = 0; axis < input.rank() && !value_; ++axis) {
      const auto names_it = [&](AxisName name) { return find_axis(name, input, request.names[0]) == axis; };
      if (std::ranges::any_of(each_, names_it) || input.metadata.dims.find('C') == axis) settings.each.push_back(axis);
    }
    auto problem = std::make_unique<ThresholdProblem>(Spec{input.dtype, input.shape}, settings);
    problem->output = in_same_places(input, DType::kBool);
    return problem;
  }

 private:
  std::optional<ThresholdMethod> method_;
  std::optional<double> value_;
  std::vector<AxisName> each_;
};

}  // namespace

ThresholdProblem::ThresholdProblem(const Spec& values, Thresholding settings) : settings_(std::move(settings)) {
  inputs = {values};
  output = {DType::kBool, values.shape};
}

Cost ThresholdProblem::cost(const Variant& variant) const {
  const bool iterates = settings_.method == ThresholdMethod::kLi && is_floating(inputs[0].dtype);
  const double passes = !settings_.given.empty() ? 1 : iterates ? 20 : 3;
  const Shape& shape = inputs[0].shape;
  double groups = 1;
  for (const size_t axis : settings_.each) groups *= static_cast<double>(shape[axis]);
  return {passes * footprint(), passes * (variant.on_gpu() ? 30 : 100) * static_cast<double>(inputs[0].stored()),
          6 * passes * groups, in_groups(shape, settings_.each).is_as_stored() ? 0 : static_cast<Index>(footprint())};
}

Step ThresholdProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  return [this](const Run& run) {
    const Workspace& place = run.workspace;
    const Shape& shape = inputs[0].shape;
    const Arrangement arrangement = in_groups(shape, settings_.each);
    const Array grouped = arrangement.gather(run.input(), place);
    const Index groups = std::ssize(groups_in(Box::whole(shape), shape, settings_.each));
    std::vector<double> thresholds = settings_.given;
    for (Index group = std::ssize(thresholds); group < groups; ++group) {
      ThresholdSearch search(settings_.method, grouped.dtype());
      while (search.question().kind != QuestionKind::kNone)
        search.take(answer_for(search.question(), grouped, group, groups, place));
      thresholds.push_back(search.threshold());
    }
    if (reports_) run.result.facts = threshold_facts(thresholds);
    const auto placed = place.constants(thresholds);
    const Index size = grouped.spec.stored() / groups;
    const Index length = place.card != nullptr ? 4 : 4096;
    arrangement.fill(run.output, place, [&](std::byte* out) {
      for_each(place, groups * divide_up(size, length),
               MarkAbove{
                   {grouped.data(), grouped.dtype()}, size, length, placed.get(), reinterpret_cast<std::uint8_t*>(out)},
               grain_for(std::min(size, length)));
    });
  };
}

std::vector<size_t> ThresholdProblem::tile_axes() const {
  return all_axes(settings_.given.empty() ? 0 : inputs[0].rank());
}

Tile ThresholdProblem::tile(const Box& box) const {
  Thresholding own{settings_.method, settings_.each};
  for (const Index group : groups_in(box, inputs[0].shape, own.each)) own.given.push_back(settings_.given[group]);
  auto problem = std::make_unique<ThresholdProblem>(Spec{inputs[0].dtype, box.extent}, own);
  problem->reports_ = own.given.size() == settings_.given.size();
  return {std::move(problem), {box}};
}

std::optional<Fold> ThresholdProblem::fold() const {
  if (!settings_.given.empty()) return std::nullopt;
  const auto search = std::make_shared<TiledSearch>(inputs[0], settings_);
  return Fold{.domain = inputs[0].shape,
              .part = [search](const Box& box) { return search->ask(box); },
              .add = [search](const Box& box, const Array& answers) { search->add(box, answers); },
              .finish = [search](const Run& run) { run.result.facts = threshold_facts(search->found().given); },
              .again = [search] { return search->needs_another_round(); },
              .map = [this, search](const Box& box) { return ThresholdProblem(inputs[0], search->found()).tile(box); }};
}

Declaration declare_threshold() {
  return {
      .name = "threshold",
      .summary = "Make a mask of the values above a threshold, which you give or one of scikit-image's methods finds.",
      .inputs = {"A"},
      .variants = {{"counts", Backend::kKernel, "a histogram in shared memory, then a comparison", 0.7},
                   {"threaded", Backend::kCpu, "the same on all threads", 0.7}},
      .examples = {"threshold data/scene.png -o mask.png", "threshold data/a.npy --method triangle -o mask.npy"},
      .bench = {{64, 256, 1024, 4096}, {"normal --shape {n}x{n}"}},
      .make = make_operation<Threshold>,
  };
}

}  // namespace gpukit
