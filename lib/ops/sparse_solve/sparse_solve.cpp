#include "lib/ops/sparse_solve/sparse_solve.hpp"

#include <algorithm>

#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

class SparseSolve final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", settings_.method, method_choices(),
                   "auto inspects the matrix, factorises it if that is cheap, iterates if not, and falls back.");
    options.choice("--precond", settings_.preconditioning, preconditioning_choices(),
                   "For the iterative methods; amg is algebraic multigrid.");
    options.value(
        "--tol", "V", settings_.tolerance, parse_non_negative,
        "The true residual to reach, relative to b; for least squares, A'r relative to A and r. Default: 1e-8.");
    options.count("--max-iterations", settings_.max_iterations, 1, INT64_MAX,
                  "For each method tried. Default: up to ten a row, within 1,000 to 50,000.");
    options.array("--x0", "FILE", start_path_, "The first guess. Default: zeros.");
    options.text("--history", "FILE", settings_.history,
                 "Write each iteration's residual: as a plot to .svg, or else as a table.");
    options.flag("--keep-partial", settings_.keep_partial,
                 "Write the best iterate even if it is no solution. The exit code stays 3.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    Binding binding{.inputs = std::move(words), .directions = {.history = settings_.history}};
    if (!start_path_.empty()) binding.option_arrays = {start_path_};
    return binding;
  }

  void resolve(const Loader& /*load*/) override {
    if (settings_.method == Method::kDirect && settings_.preconditioning > Preconditioning::kNone)
      refuse("--precond applies to the iterative methods, not to direct.");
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
  static const Choices<Method> kChoices{{"auto", Method::kAuto},     {"cg", Method::kCg},
                                        {"minres", Method::kMinres}, {"bicgstab", Method::kBicgstab},
                                        {"gmres", Method::kGmres},   {"direct", Method::kDirect}};
  return kChoices;
}

const Choices<Preconditioning>& preconditioning_choices() {
  using enum Preconditioning;
  static const Choices<Preconditioning> kChoices{
      {"auto", kAuto}, {"none", kNone}, {"jacobi", kJacobi}, {"ilu0", kIlu}, {"amg", kMultigrid}};
  return kChoices;
}

SolveProblem::SolveProblem(const Request& request, SolveSettings settings)
    : settings_(std::move(settings)),
      matrix_rounding_(is_floating(request.inputs[0].dtype) && !is_double(request.inputs[0].dtype) ? 1e-6 : 1e-12) {
  if (!request.option_arrays.empty()) settings_.start = request.option_arrays[0];
  settings_.backends = request.backends;
  const Spec& a = request.inputs[0];
  if (a.rank() != 2 || a.shape[0] < a.shape[1] || a.shape[1] == 0)
    refuse("{}, but the matrix must be square or tall, and not empty.", request.describe_input(0));
  if (a.shape[0] > a.shape[1] &&
      ((settings_.method > Method::kCg && settings_.method != Method::kDirect) ||
       (settings_.preconditioning != Preconditioning::kAuto && settings_.preconditioning != Preconditioning::kJacobi)))
    refuse("{}, so it is solved by least squares, with --method cg or direct, and --precond jacobi.",
           request.describe_input(0));
  const Index n = a.shape[0];
  const Spec& b = request.inputs.back();
  const bool has_b = request.inputs.size() > 1;
  const bool several = has_b && !vector_length(b.shape) && b.rank() == 2 && b.shape[0] == n;
  if (has_b && vector_length(b.shape) != n && !several) {
    refuse("{} and {}, but the right-hand side must be a vector of {} values, or have as many rows.",
           request.describe_input(0), request.describe_input(1), n);
  }
  const Shape solution = has_b && b.rank() == 2 && b.shape[0] == n ? Shape{a.shape[1], b.shape[1]} : Shape{a.shape[1]};
  const Array* const start = settings_.start.get();
  if (start != nullptr && start->shape() != solution && (several || vector_length(start->shape()) != a.shape[1]))
    refuse("--x0 is {}, but the solution is {}.", describe(start->shape()), describe(solution));
  const bool complex = is_complex(a.dtype) || is_complex(b.dtype) || (start != nullptr && is_complex(start->dtype()));
  const DType dtype = floating_type(complex, true);
  inputs = {{dtype, a.shape, a.stored()}};
  if (has_b) inputs.push_back({dtype, b.shape});
  output = {dtype, solution};
  const bool single =
      (is_floating(a.dtype) || is_floating(b.dtype)) && !is_double(promote_to_floating(a.dtype, b.dtype));
  if (request.dtype ? is_floating(*request.dtype) && !is_double(*request.dtype) : single) {
    output->metadata.rounds_to = floating_type(complex, false);
  }
}

std::string SolveProblem::refusal(const Variant& variant) const {
  if (tall()) return variant.on_gpu() ? "least squares runs on the CPU" : "";
  const bool direct = settings_.method == Method::kDirect;
  if (direct && variant.on_gpu() && (variant.library != Library::kCusolver || inputs[0].shape[0] > kMostDenseRows))
    return "sparse factorisations run on the CPU, and cuSOLVER's dense one takes 40,000 rows at most";
  if (variant.library == Library::kCusolver && !direct &&
      (settings_.method != Method::kAuto || settings_.preconditioning != Preconditioning::kAuto))
    return "it does not iterate";
  if (variant.library == Library::kCusolver && inputs[0].shape[0] > kMostDenseRows)
    return "it takes 40,000 rows at most";
  return variant.library == Library::kCusparse && inputs[0].stored() > INT32_MAX
             ? "cuSPARSE is unreliable past 2^31 entries"
             : "";
}

// The iterations are guessed from the width of a 3-D grid with as many points. Multigrid does the work of about 150.
// The dense variant is for those who name it; the others turn to it when they have seen the matrix.
Cost SolveProblem::cost(const Variant& variant) const {
  const Index vector = output->bytes() / std::max<Index>(sides(), 1);
  const bool plain =
      settings_.preconditioning == Preconditioning::kNone || settings_.preconditioning == Preconditioning::kJacobi;
  const double iterations =
      static_cast<double>(sides()) *
      std::min({4 * std::cbrt(static_cast<double>(inputs[0].shape[0])) + 50, plain ? HUGE_VAL : 150,
                static_cast<double>(settings_.max_iterations.value_or(INT64_MAX))});
  return {
      .bytes = iterations * static_cast<double>(inputs[0].bytes() + 12 * vector),
      .flops = variant.on_gpu() ? 0 : 2e6 * static_cast<double>(std::min<Index>(inputs[0].shape[0], 3000)),  // set-up
      .launches = (plain ? 3 : 10) * iterations,
      .scratch = 10 * vector,
      .delay = variant.library == Library::kCusolver ? 1e6 : 0};
}

Declaration declare_sparse_solve() {
  return {
      .name = "sparse-solve",
      .summary = "Solve a sparse system A X = B, a tall one by least squares. Without B, X is all ones.",
      .inputs = {"A", "B"},
      .optional_inputs = 1,
      .variants = {{"fused", Backend::kKernel, "own sparse product, fused updates, scalars kept on the GPU", 0.85},
                   {"cusparse", Backend::kLibrary, "the same with cuSPARSE's product", 0.7, Library::kCusparse},
                   {"dense", Backend::kLibrary, "cuSOLVER's LU of the expanded matrix, up to 40,000 rows", 0.6,
                    Library::kCusolver},
                   {"threaded", Backend::kCpu, "the same iterations on all threads, and sparse factorisations", 1}},
      .examples = {"sparse-solve data/plate.mtx data/load.csv -o x.npy",
                   "gen poisson --shape 24x24x24 then sparse-solve --method cg --history residuals.svg --json"},
      .bench = {{8, 16, 32, 64}, {"poisson --shape {n}x{n}x{n}"}},
      .make = make_operation<SparseSolve>,
  };
}

}  // namespace gpukit
