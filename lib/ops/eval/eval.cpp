#include "lib/expr/term.hpp"
#include "lib/model/operation.hpp"
#include "lib/ops/eval/formula.hpp"
#include "lib/ops/eval/meaning.hpp"
#include "lib/ops/eval/single_pass.hpp"
#include "lib/ops/eval/sparse.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

class EvalProblem final : public Problem {
 public:
  EvalProblem(const Formula& formula, expr::Scope scope, const std::optional<Shape>& shape)
      : formula_(formula), scope_(std::move(scope)), program_(expr::make_program(formula.expression(), scope_, shape)) {
    for (const auto& [name, spec] : scope_.arrays) inputs.push_back({spec.dtype, spec.shape});
    output = result_with_meaning(program_, scope_);
  }

  [[nodiscard]] const expr::Program& program() const { return program_; }
  [[nodiscard]] std::string refusal(const Variant& variant) const override { return refusal_of(program_, variant); }
  [[nodiscard]] Cost cost(const Variant& variant) const override { return cost_of(program_, variant); }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& workspace) const override {
    return [evaluate = prepare_evaluation(program_, formula_.store(), workspace)](const Run& run) {
      evaluate(run, run.output.data());
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    return {error_of(program_, originals, result, workers), 1};
  }

  [[nodiscard]] std::vector<size_t> tile_axes() const override {
    const auto fits = [&](const auto& array) {
      return expr::broadcast_shape(shape_of_elements(array.second), scope_.domain) == scope_.domain;
    };
    if (!program_.elementwise || output->shape != scope_.domain || !std::ranges::all_of(scope_.arrays, fits)) return {};
    return all_axes(output->rank());
  }

  [[nodiscard]] Tile tile(const Box& box) const override {
    expr::Scope scope = scope_;
    scope.piece = box;
    std::vector<Box> boxes;
    for (auto& [name, spec] : scope.arrays) {
      Box& own = boxes.emplace_back(Box::whole(spec.shape));
      const size_t rank = shape_of_elements(spec).size();
      for (size_t axis = 0, outer = box.extent.size() - rank; axis < rank; ++axis, ++outer) {
        if (spec.shape[axis] == 1) continue;
        own.begin[axis] = box.begin[outer];
        own.extent[axis] = box.extent[outer];
      }
      spec.shape = own.extent;
    }
    return {std::make_unique<EvalProblem>(formula_, std::move(scope), box.extent), boxes};
  }

  [[nodiscard]] std::vector<Subproblem> expand() const override {
    return one_problem_a_pass(program_, inputs, formula_.store());
  }

 private:
  const Formula& formula_;
  expr::Scope scope_;
  expr::Program program_;
};

class Eval final : public Formula {
 public:
  void declare(Options& options) override {
    options.value(
        "--shape", "S", shape_, [](const std::string& text) { return parse_indices(text, "xX,", 0); },
        "The shape that i0, n0 and fftfreq refer to. Default: that of the arrays.");
    Formula::declare(options);
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    expr::Scope scope = scope_of(request);
    if (shape_) element_count(scope.domain = *shape_);
    auto problem = std::make_unique<EvalProblem>(*this, scope, std::nullopt);
    // An expression without indices fills the shape too.
    if (shape_ && problem->program().elementwise) problem = std::make_unique<EvalProblem>(*this, scope, shape_);
    if (problem->program().elementwise) require_common_order(request, true);
    problem->listing = listing_of(problem->program());
    if (auto sparse = problem->listing.empty() ? evaluate_on_entries(*this, scope, request, *problem) : nullptr)
      return sparse;
    return problem;
  }

 private:
  std::optional<Shape> shape_;
};

}  // namespace

Declaration declare_eval() {
  return {
      .name = "eval",
      .summary = "Work out an expression, written as for NumPy, in one fused kernel.",
      .inputs = {"A"},
      .optional_inputs = 1,
      .words = "EXPR [NAME=FILE|NAME=NUMBER]...",
      .variants = {{"fused", Backend::kKernel, "compiled by NVRTC, and cached on disk", 0.9, Library::kNvrtc},
                   {"blocks", Backend::kCpu, "vector loops over blocks, on all threads", 0.9}},
      .examples = {"eval '2*a + k*sin(a)' a=data/a.npy k=3 -o c.npy", "eval 'mean(x, axis=(0, 1))' data/scene.png",
                   "eval 'sin(hypot(i0 - n0/2, i1 - n1/2)**2 / 300)' --shape 400x600 -o rings.png",
                   "sobel data/scene.png then eval 'where(x > 80, 255, 0)' -o mask.png"},
      .bench = {{1 << 12, 1 << 16, 1 << 20, 1 << 24}, {"normal --shape {n}"}, "2*x+3*sin(x)"},
      .hints = {.text_first = true},
      .make = make_operation<Eval>,
  };
}

}  // namespace gpukit
