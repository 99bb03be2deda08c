#include "lib/ops/sparse_solve/sparse_solve.hpp"

#include <algorithm>

#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

class SparseSolve final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", settings_.method, method_choices(),
                   "auto tries cg if the matrix looks positive definite, then bicgstab, then gmres.");
    options.choice(
        "--precond", settings_.preconditioner,
        {{"auto", Preconditioner::kAuto}, {"none", Preconditioner::kNone}, {"jacobi", Preconditioner::kJacobi}},
        "auto is jacobi.");
    options.value("--tol", "V", settings_.tolerance, parse_non_negative,
                  "The true residual to reach, relative to b. Default: 1e-8.");
    options.count("--max-iterations", settings_.max_iterations, 1, INT64_MAX,
                  "For each method tried. Default: ten a row, within 1,000 to 50,000.");
    options.text("--x0", "FILE", start_path_, "The first guess. Default: zeros.");
  }

  void resolve(const Loader& load) override {
    if (!start_path_.empty()) settings_.start = std::make_shared<Array>(load(start_path_));
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return std::make_unique<SolveProblem>(request, settings_);
  }

 private:
  SolveSettings settings_;
  std::string start_path_;
};

}  // namespace

const Choices<Method>& method_choices() {
  static const Choices<Method> kChoices{
      {"auto", Method::kAuto}, {"cg", Method::kCg}, {"bicgstab", Method::kBicgstab}, {"gmres", Method::kGmres}};
  return kChoices;
}

SolveProblem::SolveProblem(const Request& request, SolveSettings settings) : settings_(std::move(settings)) {
  const Spec& a = request.inputs[0];
  if (a.rank() != 2 || a.shape[0] != a.shape[1] || a.shape[0] == 0)
    refuse("{}, but the matrix must be square and not empty.", request.describe_input(0));
  const Index n = a.shape[0];
  const Spec& b = request.inputs.back();
  const bool has_b = request.inputs.size() > 1;
  if (has_b && vector_length(b.shape) != n) {
    refuse("{} and {}, but the right-hand side must be one vector of {} values.", request.describe_input(0),
           request.describe_input(1), n);
  }
  const Array* const start = settings_.start.get();
  if (start != nullptr && vector_length(start->shape()) != n)
    refuse("--x0 is {}, but it must be a vector of {} values.", describe(start->shape()), n);
  const bool complex = is_complex(a.dtype) || is_complex(b.dtype) || (start != nullptr && is_complex(start->dtype()));
  const DType dtype = floating_type(complex, true);
  inputs = {{dtype, a.shape, a.stored()}};
  if (has_b) inputs.push_back({dtype, b.shape});
  output = {dtype, {n}};
  const bool single =
      (is_floating(a.dtype) || is_floating(b.dtype)) && !is_double(promote_to_floating(a.dtype, b.dtype));
  if (request.dtype ? is_floating(*request.dtype) && !is_double(*request.dtype) : single) {
    output->metadata.rounds_to = floating_type(complex, false);
  }
}

std::string SolveProblem::refusal(const Variant& variant) const {
  return variant.backend == Backend::kLibrary && inputs[0].stored() > INT32_MAX
             ? "cuSPARSE is unreliable past 2^31 entries"
             : "";
}

// The iterations are guessed from the width of a 3-D grid with as many points. GMRES takes its basis when it starts.
Cost SolveProblem::cost(const Variant& /*variant*/) const {
  const Index vector = output->bytes();
  const double iterations = std::min(4 * std::cbrt(static_cast<double>(output->stored())) + 50,
                                     static_cast<double>(settings_.max_iterations.value_or(INT64_MAX)));
  return {.bytes = iterations * static_cast<double>(inputs[0].bytes() + 12 * vector),
          .launches = 3 * iterations,
          .scratch = 10 * vector};
}

Declaration declare_sparse_solve() {
  return {
      .name = "sparse-solve",
      .summary =
          "Solve a sparse system A x = B by iteration. Without B, the solution is all ones, and its error is reported.",
      .inputs = {"A", "B"},
      .optional_inputs = 1,
      .variants = {{"fused", Backend::kKernel, "own sparse product, fused updates, scalars kept on the GPU", 0.85},
                   {"cusparse", Backend::kLibrary, "the same with cuSPARSE's product", 0.7, Library::kCusparse},
                   {"threaded", Backend::kCpu, "the same passes on all threads", 1}},
      .examples = {"sparse-solve data/plate.mtx data/load.csv -o x.npy",
                   "gen poisson --shape 24x24x24 then sparse-solve --method cg --json"},
      .sample = {{8, 16, 32, 64}, {"poisson --shape {n}x{n}x{n}"}},
      .make = make_operation<SparseSolve>,
  };
}

}  // namespace gpukit
