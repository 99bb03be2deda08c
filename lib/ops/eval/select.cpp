// The condition becomes a flag for each element, a byte on the CPU and a bit on a GPU, and then the flagged elements
// are gathered.
#include "kernels/select/select.hpp"

#include <cstring>
#include <numeric>

#include "lib/arrays/comparison.hpp"
#include "lib/core/config.hpp"
#include "lib/core/derive.hpp"
#include "lib/cuda/status.hpp"
#include "lib/model/operation.hpp"
#include "lib/ops/eval/formula.hpp"
#include "lib/ops/eval/single_pass.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

bool is_word(Index size) { return size == 1 || size == 2 || size == 4 || size == 8; }

// `in`, `word` and `out` are as in a Selection. These return the number kept.
Index keep_on_cpu(const std::byte* in, Index word, const std::uint8_t* flags, Index count, std::byte* out,
                  const Workers& workers) {
  std::vector<Index> starts(static_cast<size_t>(divide_up(count, kGrain)) + 1);
  workers.for_ranges(count, kGrain, [&](Index begin, Index end) {
    starts[begin / kGrain + 1] = std::accumulate(flags + begin, flags + end, 0);
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  visit(find_dtype('u', word).value(), [&]<class Word>(Word) {
    if constexpr (std::is_unsigned_v<Word>) {
      workers.for_ranges(count, kGrain, [&](Index begin, Index /*end*/) {
        Word* next = reinterpret_cast<Word*>(out) + starts[begin / kGrain];
        const Word* const last = reinterpret_cast<Word*>(out) + starts[begin / kGrain + 1];
        // Every word is written, and the next takes its place unless it is kept, so that no branch has to be guessed.
        for (Index i = begin; next < last; next += flags[i++])
          *next = in != nullptr ? reinterpret_cast<const Word*>(in)[i] : static_cast<Word>(i);
      });
    }
  });
  return starts.back();
}

Index keep(const std::byte* in, Index word, const std::uint8_t* flags, Index count, std::byte* out,
           const Workspace& workspace) {
  if constexpr (kWithCuda) {
    if (workspace.card != nullptr) {
      Selection selection{in, static_cast<int>(word), count, reinterpret_cast<const unsigned*>(flags), nullptr, out};
      const auto ends = workspace.scratch<Index>(selection.tiles());
      selection.ends = ends.get();
      size_t bytes = 0;
      cuda::require_success(launch_select(selection, nullptr, bytes, workspace.stream->handle()),
                            "planning a selection");
      const Buffer scratch = workspace.allocate_bytes(static_cast<Index>(bytes));
      cuda::require_success(launch_select(selection, scratch.get(), bytes, workspace.stream->handle()), "selecting");
      return workspace.fetch(ends.get() + selection.tiles() - 1, 1)[0];
    }
  }
  return keep_on_cpu(in, word, flags, count, out, workspace.workers);
}

class SelectProblem final : public Problem {
 public:
  // The condition covers the first array's leading axes, and an item is what lies beneath those.
  SelectProblem(const Formula& formula, const expr::Scope& scope, expr::Program condition, bool indices,
                bool takes_mask = false)
      : formula_(formula),
        condition_(std::move(condition)),
        indices_(indices),
        takes_mask_(takes_mask),
        count_(condition_.result.stored()) {
    condition_.passes.back().as_bits = true;
    for (const auto& [name, spec] : scope.arrays) inputs.push_back({spec.dtype, spec.shape});
    const Spec& first = scope.arrays[0].second;
    output = {indices ? DType::kInt64 : first.dtype, {count_}};
    if (!indices) {
      output->shape.insert(output->shape.end(), first.shape.begin() + std::ssize(condition_.result.shape),
                           first.shape.end());
      output->metadata.origin.record = first.metadata.origin.record;
      output->metadata.time_unit = first.metadata.time_unit;
      if (output->rank() == first.rank()) output->metadata.columns = first.metadata.columns;
    }
    if (condition_.result.shape == Shape{first.shape.empty() ? 0 : first.shape[0]})
      row_names_ = first.metadata.row_names;
    item_ = element_count(std::span(output->shape).subspan(1));
    length_varies = keeps_records = true;
  }

  [[nodiscard]] const expr::Program& condition() const { return condition_; }
  [[nodiscard]] std::string refusal(const Variant& variant) const override { return refusal_of(condition_, variant); }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    Cost cost = cost_of(condition_, variant);
    cost.bytes += 1.5 * static_cast<double>(output->bytes());
    cost.flops += 40 * static_cast<double>(count_);
    cost.launches += 6;
    cost.scratch += count_ * (is_word(item_bytes()) ? 1 : 9);
    return cost;
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& workspace) const override {
    return [this, evaluate = prepare_evaluation(condition_, formula_.store(), workspace),
            flags = workspace.scratch<std::uint8_t>(workspace.card != nullptr ? 4 * divide_up(count_, 32) : count_),
            positions = workspace.scratch<Index>(is_word(item_bytes()) && !row_names_ ? 0 : count_)](const Run& run) {
      evaluate(run, reinterpret_cast<std::byte*>(flags.get()));
      Index& kept = run.output.spec.shape[0];
      if (is_word(item_bytes())) {
        kept = keep(indices_ ? nullptr : run.input().data(), item_bytes(), flags.get(), count_, run.output.data(),
                    run.workspace);
      } else {
        kept = keep(nullptr, sizeof(Index), flags.get(), count_, reinterpret_cast<std::byte*>(positions.get()),
                    run.workspace);
        copy_strided(run.input().data(), run.output.data(), item_bytes(), {{kept, 1, 1, positions.get()}},
                     run.workspace);
      }
      if (row_names_) {
        keep(nullptr, sizeof(Index), flags.get(), count_, reinterpret_cast<std::byte*>(positions.get()), run.workspace);
        run.output.spec.metadata.row_names = rows_picked(row_names_, run.workspace.fetch(positions.get(), kept));
      }
      run.result.facts = {{"count", kept}};
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const auto matches = [&](Index place, Index source) {
      return indices_ ? result.data<Index>()[place] == source
                      : std::memcmp(result.data() + place * item_bytes(), originals[0]->data() + source * item_bytes(),
                                    static_cast<size_t>(item_bytes())) == 0;
    };
    // Where rounding may decide the condition, either outcome passes, so the result may have got to any of some places.
    std::vector<Index> places{0};
    std::vector<Index> next;
    const std::vector<Truth> truths = truths_of(condition_, originals, workers);
    for (Index source = 0; source < count_; ++source) {
      if (truths[source] == Truth::kFalse) continue;
      next.clear();
      for (const Index place : places) {
        if (truths[source] == Truth::kEither && (next.empty() || next.back() != place)) next.push_back(place);
        if (place < result.shape()[0] && matches(place, source)) next.push_back(place + 1);
      }
      places.swap(next);
      if (source % kGrain == 0) workers.check_cancelled();
    }
    return {!places.empty() && places.back() == result.shape()[0] ? 0.0 : 1.0, 0};
  }

  // The condition's passes make a mask, and then a selection by that mask folds.
  [[nodiscard]] std::vector<Subproblem> expand() const override {
    if (takes_mask_ || row_names_ || condition_.result.rank() == 0) return {};
    expr::Program condition = condition_;
    condition.passes.back().as_bits = false;
    std::vector<Subproblem> parts = one_problem_a_pass(condition, inputs, formula_.store());
    if (!parts.empty())
      parts.push_back({by_mask(inputs[0].shape, condition_.result.shape), {0, inputs.size() + parts.size() - 1}});
    return parts;
  }

  // Bands of the first axis give their items in order.
  [[nodiscard]] std::optional<Fold> fold() const override {
    if (!takes_mask_) return std::nullopt;
    const auto part = [this](const Box& rows) {
      std::vector<Box> boxes;
      for (const Spec& input : inputs) {
        Box& box = boxes.emplace_back(Box::whole(input.shape));
        box.begin[0] = rows.begin[0];
        box.extent[0] = rows.extent[0];
      }
      return Tile{by_mask(boxes[0].extent, boxes[1].extent), boxes};
    };
    const auto count_from_the_start = [this](const Box& rows, const Array& kept) {
      const std::span positions(reinterpret_cast<Index*>(kept.buffer.get()), indices_ ? kept.shape()[0] : 0);
      for (Index& position : positions) position += rows.begin[0] * (count_ / inputs[1].shape[0]);
    };
    return Fold{{inputs[1].shape[0]},
                part,
                count_from_the_start,
                [](const Run& run) { run.result.facts = {{"count", run.output.shape()[0]}}; },
                true};
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> by_mask(const Shape& values, const Shape& mask) const {
    static const expr::Expression kMask("mask");
    const expr::Scope scope{{{"values", {inputs[0].dtype, values}}, {"mask", {DType::kBool, mask}}}, {}, mask};
    return std::make_unique<SelectProblem>(formula_, scope, expr::make_program(kMask, scope, std::nullopt), indices_,
                                           true);
  }

  [[nodiscard]] Index item_bytes() const { return item_ * size_of(output->dtype); }

  const Formula& formula_;
  expr::Program condition_;
  bool indices_;
  bool takes_mask_;  // the inputs are the array and the condition's values
  Index count_;
  Index item_;
  std::shared_ptr<const RowNames> row_names_;  // if whole rows are kept
};

class Select final : public Formula {
 public:
  void declare(Options& options) override {
    options.flag("--indices", indices_, "Give the elements' flat positions instead.");
    Formula::declare(options);
  }

  // As in NumPy, a condition over the first axes alone keeps whole rows.
  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (request.inputs.empty()) refuse("select needs an array, as in: gpukit select 'a > 0' a=values.npy");
    const expr::Scope scope = scope_of(request);
    const Shape shape = shape_of_elements(request.inputs[0]);
    expr::Program condition = expr::make_program(expression(), scope, std::nullopt);
    const Spec own = condition.result;
    if (own.dtype != DType::kBool)
      expression().blame(
          expression().root().begin, expression().root().end,
          fmt::format("this gives {} values, but a condition is true or false. Compare it, as with != 0.",
                      name_of(own.dtype)));
    const bool leads =
        own.rank() > 0 && own.rank() <= shape.size() && std::equal(own.shape.begin(), own.shape.end(), shape.begin());
    if (!leads) condition = expr::make_program(expression(), scope, shape);
    auto problem = std::make_unique<SelectProblem>(*this, scope, std::move(condition), indices_);
    problem->listing = listing_of(problem->condition());
    return problem;
  }

 private:
  bool indices_ = false;
};

}  // namespace

Declaration declare_select() {
  return {
      .name = "select",
      .summary = "Keep those elements of the first array for which a condition holds, in their order.",
      .inputs = {"A"},
      .optional_inputs = 1,
      .words = "COND NAME=FILE [NAME=FILE|NAME=NUMBER]...",
      .variants = {{"cub", Backend::kKernel, "a fused kernel for the condition, then counts that CUB scans", 0.8,
                    Library::kNvrtc},
                   {"blocks", Backend::kCpu, "counts and then copies, on all threads", 0.8}},
      .examples = {"select 'a > 2' a=data/a.npy -o large.npy", "select 'abs(x) > 3*std(x)' data/a.npy --indices"},
      .bench = {{1 << 12, 1 << 16, 1 << 20, 1 << 24}, {"normal --shape {n}"}, "x>0"},
      .hints = {.quiet = true, .text_first = true},
      .make = make_operation<Select>,
  };
}

}  // namespace gpukit
