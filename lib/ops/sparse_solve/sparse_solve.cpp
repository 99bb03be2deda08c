#include "lib/ops/sparse_solve/sparse_solve.hpp"

#include <algorithm>

#include "kernels/sparse_solve/multigrid/blocks.hpp"
#include "lib/model/operation.hpp"
#include "lib/ops/sparse_solve/card_factors.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

class SparseSolve final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", settings_.method, method_choices(),
                   "auto inspects the matrix, factorises it if that is cheap, iterates if not, and falls back.");
    options.choice("--precond", settings_.preconditioning, preconditioning_choices(),
                   "The preconditioner for the iterative methods; amg is algebraic multigrid.");
    options.value("--tol", "V", settings_.tolerance, parse_non_negative,
                  "Stop when the true residual r is this small relative to B. For least squares, stop when A'r is this "
                  "small relative to A and r. Default: 1e-8.");
    options.count("--max-iterations", settings_.max_iterations, 1, INT64_MAX,
                  "The most iterations for each method that is tried. Default: up to ten for each row of A, but from "
                  "1,000 to 50,000.");
    options.array("--x0", "FILE", start_path_, "The first guess. Default: zeros.");
    options.array("--coordinates", "FILE", coordinates_path_,
                  "The positions of a structure's nodes, a row of 2 or 3 values each, from which multigrid works out "
                  "the rigid motions. Each node's unknowns must be consecutive.");
    options.array(
        "--null-space", "FILE", null_space_path_,
        "The rigid motions themselves, in place of --coordinates: 1 to 8 columns, with a row for each unknown.");
    options.text("--history", "FILE", settings_.history,
                 "Write each iteration's residual: as a plot to .svg, or else as a table.");
    options.flag("--keep-partial", settings_.keep_partial,
                 "Write the best answer so far, even if it misses --tol. The exit code stays 3.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    Binding binding{.inputs = std::move(words), .directions = {.history = settings_.history}};
    for (const std::string& path : {start_path_, coordinates_path_, null_space_path_}) {
      if (!path.empty()) binding.option_arrays.push_back(path);
    }
    return binding;
  }

  void resolve(const Loader& /*load*/) override {
    if (settings_.method == Method::kDirect && settings_.preconditioning > Preconditioning::kNone)
      refuse("--precond applies to the iterative methods, not to --method direct.");
    if (!coordinates_path_.empty() && !null_space_path_.empty())
      refuse("give --coordinates or --null-space, not both.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_common_rows(request);
    SolveSettings settings = settings_;
    auto next = request.option_arrays.begin();
    if (!start_path_.empty()) settings.start = *next++;
    if (!coordinates_path_.empty()) settings.coordinates = *next++;
    if (!null_space_path_.empty()) settings.null_space = *next;
    return std::make_unique<SolveProblem>(request, settings);
  }

 private:
  SolveSettings settings_;
  std::string start_path_;
  std::string coordinates_path_;
  std::string null_space_path_;
};

void require_fitting_motions(const SolveSettings& settings, Index unknowns) {
  const Array* const given = settings.coordinates ? settings.coordinates.get() : settings.null_space.get();
  if (given == nullptr) return;
  const Shape& shape = given->shape();
  const Index width = shape.size() == 2 ? shape[1] : 1;
  if (settings.coordinates && (width < 2 || width > 3 || shape[0] * width != unknowns)) {
    refuse(
        "--coordinates is {}, but must have a row of 2 or 3 values for each node, {} values in all. Leave out the "
        "nodes that have no unknowns, or give a --null-space.",
        describe(shape), unknowns);
  }
  if (settings.null_space &&
      (shape.empty() || shape.size() > 2 || shape[0] != unknowns || width < 1 || width > kWidestBlock))
    refuse("--null-space is {}, but must have {} rows and 1 to {} columns.", describe(shape), unknowns, kWidestBlock);
  if (is_complex(given->dtype())) refuse("--coordinates and --null-space must be real.");
}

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
      matrix_rounding_(is_floating(request.inputs[0].dtype) && !is_double(request.inputs[0].dtype) ? 1e-6 : 1e-12),
      keeps_factors_(request.keeps_factors) {
  settings_.backends = request.backends;
  const Spec& a = request.inputs[0];
  if (a.rank() != 2 || a.shape[0] < a.shape[1] || a.shape[1] == 0)
    refuse("{}, but the matrix must be square or tall, and cannot be empty.", request.describe_input(0));
  if (a.shape[0] > a.shape[1] &&
      ((settings_.method > Method::kCg && settings_.method != Method::kDirect) ||
       (settings_.preconditioning != Preconditioning::kAuto && settings_.preconditioning != Preconditioning::kJacobi)))
    refuse("{}, so it is solved by least squares. That takes only --method cg or direct, and --precond jacobi.",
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
  require_fitting_motions(settings_, a.shape[1]);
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
  if (direct && variant.on_gpu() && !factorises(variant)) return "the GPU factorises with cuDSS or cuSOLVER";
  if (factorises(variant) && !direct &&
      (settings_.method != Method::kAuto || settings_.preconditioning != Preconditioning::kAuto))
    return "it does not iterate";
  if (variant.library == Library::kCusolver && inputs[0].shape[0] > kMostDenseRows)
    return "it takes 40,000 rows at most";
  return variant.library == Library::kCusparse && inputs[0].stored() > INT32_MAX
             ? "cuSPARSE is unreliable past 2^31 entries"
             : "";
}

// The iterations are guessed from the width of a 3-D grid with as many points. Multigrid does the work of about 150.
// One system in four is hard, and then costs the CPU a factorisation. The variants that only factorise are for those
// who ask for that; the others turn to them when they have seen the matrix.
Cost SolveProblem::cost(const Variant& variant) const {
  const Index vector = output->bytes() / std::max<Index>(sides(), 1);
  const bool plain =
      settings_.preconditioning == Preconditioning::kNone || settings_.preconditioning == Preconditioning::kJacobi;
  const double iterations =
      static_cast<double>(sides()) *
      std::min({4 * std::cbrt(static_cast<double>(inputs[0].shape[0])) + 50, plain ? HUGE_VAL : 150,
                static_cast<double>(settings_.max_iterations.value_or(INT64_MAX))});
  const auto rows = static_cast<double>(inputs[0].shape[0]);
  const bool unasked =
      variant.library == Library::kCusolver || (factorises(variant) && settings_.method != Method::kDirect);
  return {.bytes = iterations * static_cast<double>(inputs[0].bytes() + 12 * vector),
          .flops = variant.on_gpu() ? 0 : 2e6 * std::min(rows, 3000.0) + (may_factorise() ? 6e5 * rows : 0),
          .launches = (plain ? 3 : 10) * iterations,
          .scratch = 10 * vector,
          .delay = unasked ? (variant.library == Library::kCusolver ? 2e6 : 1e6) : 0};
}

bool SolveProblem::may_factorise() const {
  return settings_.method == Method::kDirect ||
         (settings_.method == Method::kAuto && settings_.preconditioning == Preconditioning::kAuto &&
          !settings_.start && !settings_.max_iterations);
}

// Not where multigrid is nearly sure to win: with the rigid motions, or where the diagonal outweighs its row.
std::shared_ptr<void> SolveProblem::begin_early(const HostInputs& on_host, const Workers& workers) const {
  constexpr Index kMostEntries = 100000000;
  if (!may_factorise() || settings_.coordinates || settings_.null_space || inputs[0].stored() <= kFewEntries ||
      inputs[0].stored() > kMostEntries || std::ranges::count(settings_.backends, Backend::kLibrary) == 0)
    return nullptr;
  const std::shared_ptr<const Array> a = on_host(0);
  if (!a || (settings_.method != Method::kDirect && seems_diagonally_dominant(*a))) return nullptr;
  const auto early = std::make_shared<EarlyOrdering>(a, workers);
  early_ordering_ = early;
  return early;
}

Declaration declare_sparse_solve() {
  return {
      .name = "sparse-solve",
      .summary =
          "Solve the sparse system A X = B, by least squares if A is tall. Without B, solve a test system whose answer "
          "is all ones.",
      .inputs = {"A", "B"},
      .optional_inputs = 1,
      .variants = {{"fused", Backend::kKernel, "own sparse product, fused updates, scalars kept on the GPU", 0.85},
                   {"cusparse", Backend::kLibrary, "the same with cuSPARSE's product", 0.7, Library::kCusparse},
                   {"cudss", Backend::kLibrary, "cuDSS's sparse Cholesky, LDL' or LU, in gpukit's order", 0.6,
                    Library::kCudss},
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
