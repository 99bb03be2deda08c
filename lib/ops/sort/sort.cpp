#include "lib/ops/sort/sort.hpp"

#include "lib/model/operation.hpp"
#include "lib/ops/sort/by_column.hpp"

namespace gpukit {
namespace {

class Sort final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--indices", indices_, "Give the positions that the values come from. Equal values keep their order.");
    options.flag("--descending", descending_, "Put the largest first. NaN still goes last.");
    options.text("--by", "COLUMN", by_,
                 "Order a table's whole rows by this column: a name, or a position counted from 1.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (is_complex(request.inputs[0].dtype))
      refuse("{} is complex, and such values have no order. Make it real first, with eval 'abs(x)' or eval x.real.",
             request.names[0]);
    if (!by_.empty()) return sort_by_column(request, by_, indices_, descending_);
    auto problem = std::make_unique<SortProblem>(rows_of(request), indices_, descending_);
    problem->note = note_on_rows(request);
    keep_letters(request, *problem->output);
    if (request.inputs[0].rank() == 2) problem->output->metadata.take_rows(request.inputs[0].metadata);
    if (!indices_) {
      problem->output->metadata.columns = names_along_rows(request);
      problem->output->metadata.time_unit = request.inputs[0].metadata.time_unit;
    }
    return problem;
  }

 private:
  bool indices_ = false;
  bool descending_ = false;
  std::string by_;
};

}  // namespace

SortProblem::SortProblem(const Spec& input, bool indices, bool descending)
    : sorting_{input.dtype, element_count(std::span(input.shape).first(input.rank() - 1)), input.shape.back(), indices,
               descending} {
  inputs = {input};
  output = input.with(indices ? DType::kInt64 : input.dtype);
}

Cost SortProblem::cost(const Variant& /*variant*/) const {
  return {.bytes = sorting_.bytes_moved(), .launches = 20, .scratch = sorting_.scratch_bytes() * 9 / 8};
}

Step SortProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  return [sort = make_sorter(sorting_, workspace)](const Run& run) {
    sort(run.input().data(), run.output.data(), run.workspace);
  };
}

Tile SortProblem::tile(const Box& box) const {
  return {std::make_unique<SortProblem>(Spec{sorting_.dtype, box.extent}, sorting_.indices, sorting_.descending),
          {box},
          Shape()};
}

Declaration declare_sort() {
  return {
      .name = "sort",
      .summary = "Sort along the last axis. NaN goes last.",
      .inputs = {"A"},
      .variants = {{"cub", Backend::kKernel, "CUB's radix sort; short rows by counting", 0.6},
                   {"radix", Backend::kCpu, "a radix sort on all threads", 0.3}},
      .examples = {"sort data/signal.csv -o sorted.csv", "sort data/a.npy --indices --descending -o order.npy"},
      .bench = {{1 << 12, 1 << 16, 1 << 20, 1 << 24}, {"normal --shape {n}"}},
      .make = make_operation<Sort>,
  };
}

}  // namespace gpukit
