#include "lib/ops/solve/solve.hpp"

#include <array>
#include <utility>

#include "lib/algebra/openblas.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/arrays/conversion.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/solver.hpp"
#include "lib/expr/term.hpp"
#include "lib/model/operation.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

enum class Solving : std::uint8_t { kDirectly, kByRefinement };

Array as_float64(const Array& array, const Workspace& place) {
  Array wide = place.allocate(array.spec.with(DType::kFloat64));
  const Cast cast{array.data(), array.dtype(), wide.data(), wide.dtype(), array.spec.stored()};
  if (place.card == nullptr) {
    cast_values(cast, place.workers);
  } else {
    place.stream->cast(cast, place.scratch<unsigned long long>(1).get());
  }
  return wide;
}

// Keeps a stack from giving a note for each of its systems.
class FirstNoteOnly final : public Log {
 public:
  explicit FirstNoteOnly(Log& log) : log_(log) {}

  void note(const std::string& message) override {
    std::exchange(noted_, true) ? log_.detail(message) : log_.note(message);
  }
  void detail(const std::string& message) override { log_.detail(message); }

 private:
  Log& log_;
  bool noted_ = false;
};

class DenseProblem final : public Problem {
 public:
  explicit DenseProblem(const Request& request) {
    const Spec& a = request.inputs[0];
    const Spec& b = request.inputs[1];
    if (a.rank() < 2 || element_count(a.shape) == 0)
      refuse("{}, but it must be a matrix or a stack of matrices, and cannot be empty.", request.describe_input(0));
    const Index equations = a.shape[a.rank() - 2];
    const bool matrix = b.rank() >= 2 && b.shape[b.rank() - 2] == equations;
    if (!matrix && vector_length(b.shape) != equations) {
      refuse("{} and {}, but the right-hand side must have {} rows.{}", request.describe_input(0),
             request.describe_input(1), equations,
             a.rank() > 2 ? " To give each matrix its own vector, add an axis with eval 'x[..., None]'." : "");
    }
    stacks_ = {Shape(a.shape.begin(), a.shape.end() - 2), matrix ? Shape(b.shape.begin(), b.shape.end() - 2) : Shape()};
    const std::optional<Shape> stack = expr::broadcast_shape(stacks_[0], stacks_[1]);
    if (!stack) {
      refuse("{} and {}, but the stacks' extents must match or be 1.", request.describe_input(0),
             request.describe_input(1));
    }
    stack_ = *stack;
    system_ = {equations, a.shape.back(), matrix ? b.shape.back() : 1,
               epsilon_of(promote_to_floating(a.dtype, is_floating(a.dtype) ? a.dtype : DType::kFloat64))};
    if (std::max({system_.equations, system_.unknowns, system_.sides}) > INT32_MAX)
      refuse("{}, but no extent may be past 2^31.", request.describe_input(system_.sides > INT32_MAX ? 1 : 0));
    const bool complex = is_complex(a.dtype) || is_complex(b.dtype);
    const DType dtype = floating_type(complex, true);
    // Refinement reads a float32 matrix as it is.
    inputs = {{a.dtype == DType::kFloat32 && !complex ? a.dtype : dtype, a.shape}, {dtype, b.shape}};
    output = {dtype, stack_};
    output->shape.push_back(system_.unknowns);
    if (matrix) output->shape.push_back(system_.sides);
    if (is_floating(a.dtype) && is_floating(b.dtype) && !is_double(a.dtype) && !is_double(b.dtype))
      output->metadata.rounds_to = floating_type(complex, false);
    if (output->metadata.rounds_to && !request.wants_double()) system_.largest = kHighest<float>;
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const auto longer = static_cast<double>(std::max(system_.equations, system_.unknowns));
    const auto shorter = static_cast<double>(std::min(system_.equations, system_.unknowns));
    const double each = (longer == shorter ? 2.0 / 3 : 2) * shorter + 4 * static_cast<double>(system_.sides);
    const auto systems = static_cast<double>(element_count(stack_));
    // A card eliminates small matrices no faster than it can start one column's work after another's.
    const double delay = variant.on_gpu() ? systems * (1e-3 + 5e-6 * shorter) : 0;
    const double effort = variant.is(Solving::kDirectly) ? 1 : refinement_pays(variant.on_gpu()) ? 0.4 : 1.5;
    const Index elements = system_.equations * system_.unknowns;
    const Index widened = inputs[0].dtype == output->dtype ? 0 : elements;
    return {.bytes = effort * 12 * footprint(),
            .flops = effort * (is_complex(output->dtype) ? 4 : 1) * longer * shorter * each * systems,
            .scratch = (widened + elements + 3 * std::max(system_.equations, system_.unknowns) * system_.sides) *
                       size_of(output->dtype),
            .delay = effort * delay};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    const bool refines = variant.is(Solving::kByRefinement) && !is_complex(output->dtype);
    if constexpr (kWithCuda) {
      if (variant.on_gpu()) {
        cuda::start_solver(*workspace.stream);
        return [=, this](const Run& run) { solve_all(*cuda::make_solver(output->dtype, run.workspace), refines, run); };
      }
    }
    return [=, this](const Run& run) { solve_all(*make_lapack(output->dtype, run.workspace.workers), refines, run); };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    Check worst;
    for (Index number = 0; number < element_count(stack_); ++number) {
      const auto [a, b, x] = members(originals, result, number);
      const Check own = check_dense(system_, std::array{&a, &b}, x, workers);
      worst = {worse(worst.error, own.error), own.tolerance};
    }
    return worst;
  }

 private:
  // Each side of a square system is refined by itself, with several passes over A.
  [[nodiscard]] bool refinement_pays(bool on_gpu) const {
    if (is_complex(output->dtype)) return false;
    if (system_.equations == system_.unknowns) return on_gpu && system_.unknowns >= 2048 && system_.sides <= 4;
    return system_.equations >= 4 * system_.unknowns && system_.equations * system_.unknowns >= Index{1} << 20 &&
           4 * system_.sides <= system_.unknowns;
  }

  void solve_one(Factoriser& factoriser, bool refines, const Run& run) const {
    std::optional<DenseFindings> found;
    if (refines && system_.equations == system_.unknowns) found = solve_by_single_factors(system_, run);
    if (!found) {
      const bool narrow = run.input().dtype() != output->dtype;
      const Array widened = narrow ? as_float64(run.input(), run.workspace) : Array();
      const std::array<const Array*, 2> arrays{narrow ? &widened : run.inputs[0], run.inputs[1]};
      const Run wide{arrays, run.names, run.output, run.workspace, run.result};
      if (refines && system_.equations > system_.unknowns) found = solve_by_gram(system_, factoriser, wide);
      if (!found) found = solve_directly(system_, factoriser, wide);
    }
    report_findings(system_, *found, run);
  }

  // A, B and X of one system of the stack.
  [[nodiscard]] std::array<Array, 3> members(Inputs given, const Array& result, Index number) const {
    const auto member = [&](const Array& array, const Shape& own_stack, const Shape& shape) {
      Index position = 0;
      Index step = 1;
      Index rest = number;
      for (size_t back = 1; back <= own_stack.size(); ++back) {
        const Index extent = own_stack[own_stack.size() - back];
        position += rest % extent * step;
        step *= extent;
        rest /= stack_[stack_.size() - back];
      }
      const Spec spec{array.dtype(), shape};
      return borrowed(spec, array.card, array.data() + position * spec.bytes());
    };
    return {member(*given[0], stacks_[0], {system_.equations, system_.unknowns}),
            member(*given[1], stacks_[1], {system_.equations, system_.sides}),
            member(result, stack_, {system_.unknowns, system_.sides})};
  }

  // A stack reports the facts of its worst-conditioned system.
  void solve_all(Factoriser& factoriser, bool refines, const Run& run) const {
    if (stack_.empty()) return solve_one(factoriser, refines, run);
    FirstNoteOnly log(*run.workspace.log);
    Workspace place = run.workspace;
    place.log = &log;
    for (Index number = 0; number < element_count(stack_); ++number) {
      auto [a, b, x] = members(run.inputs, run.output, number);
      const std::array names{
          stacks_[0].empty() ? run.names[0] : fmt::format("{}, at system {} of the stack,", run.names[0], number),
          run.names[1]};
      StepResult told;
      solve_one(factoriser, refines, {std::array<const Array*, 2>{&a, &b}, names, x, place, told});
      if (number == 0 || number_in(told.facts, "condition") > number_in(run.result.facts, "condition"))
        run.result.facts = told.facts;
    }
  }

  std::array<Shape, 2> stacks_;  // the leading axes of A and of B
  Shape stack_;                  // to which both broadcast
  DenseSystem system_{};
};

class Solve final : public Operation {
 public:
  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_common_rows(request);
    return std::make_unique<DenseProblem>(request);
  }
};

}  // namespace

Declaration declare_solve() {
  return {
      .name = "solve",
      .summary =
          "Solve the dense system A X = B, by least squares if A is not square. A and B may be stacks of matrices.",
      .inputs = {"A", "B"},
      .variants = {{"cusolver", Backend::kLibrary, "cuSOLVER", 0.6, Library::kCusolver},
                   {"lapack", Backend::kCpu, "LAPACK, a panel of columns per thread", 0.25, Library::kOpenBlas},
                   Variant{"refined", Backend::kLibrary,
                           "float32 factors on tensor cores, or CholeskyQR, refined; else cuSOLVER", 0.6,
                           Library::kCusolver, "cusolver"}
                       .by(Solving::kByRefinement),
                   Variant{"refined-cpu", Backend::kCpu, "the same steps through OpenBLAS; else LAPACK", 0.25,
                           Library::kOpenBlas, "lapack"}
                       .by(Solving::kByRefinement)},
      .examples = {"solve data/plate.mtx data/load.csv --verify -o x.csv",
                   "solve data/a.npy data/a.npy --json -o x.npy"},
      .bench = {{64, 256, 1024, 2048}, {"normal --shape {n}x{n} --dtype float64", "normal --shape {n} --seed 1"}},
      .make = make_operation<Solve>,
  };
}

}  // namespace gpukit
