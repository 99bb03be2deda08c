#include "lib/ops/solve/solve.hpp"

#include "lib/algebra/openblas.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/solver.hpp"
#include "lib/model/operation.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

class DenseProblem final : public Problem {
 public:
  explicit DenseProblem(const Request& request) {
    const Spec& a = request.inputs[0];
    const Spec& b = request.inputs[1];
    if (a.rank() != 2 || element_count(a.shape) == 0)
      refuse("{}, but it must be one matrix, not empty.", request.describe_input(0));
    const bool vector = vector_length(b.shape) == a.shape[0];
    if (!vector && (b.rank() != 2 || b.shape[0] != a.shape[0])) {
      refuse("{} and {}, but the right-hand side must have {} rows.", request.describe_input(0),
             request.describe_input(1), a.shape[0]);
    }
    system_ = {a.shape[0], a.shape[1], vector ? 1 : b.shape[1],
               epsilon_of(promote_to_floating(a.dtype, is_floating(a.dtype) ? a.dtype : DType::kFloat64))};
    if (std::max({system_.equations, system_.unknowns, system_.sides}) > INT32_MAX)
      refuse("{}, but no extent may be past 2^31.", request.describe_input(system_.sides > INT32_MAX ? 1 : 0));
    const bool complex = is_complex(a.dtype) || is_complex(b.dtype);
    const DType dtype = floating_type(complex, true);
    inputs = {{dtype, a.shape}, {dtype, b.shape}};
    output = {dtype, {system_.unknowns}};
    if (b.rank() == 2 && b.shape[0] == a.shape[0]) output->shape.push_back(system_.sides);
    if (is_floating(a.dtype) && is_floating(b.dtype) && !is_double(a.dtype) && !is_double(b.dtype))
      output->metadata.rounds_to = floating_type(complex, false);
    if (output->metadata.rounds_to && !request.wants_double()) system_.largest = kHighest<float>;
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const auto longer = static_cast<double>(std::max(system_.equations, system_.unknowns));
    const auto shorter = static_cast<double>(std::min(system_.equations, system_.unknowns));
    const double each = (longer == shorter ? 2.0 / 3 : 2) * shorter + 4 * static_cast<double>(system_.sides);
    // A card eliminates small matrices no faster than it can start one column's work after another's.
    return {.bytes = 12 * footprint(),
            .flops = (is_complex(output->dtype) ? 4 : 1) * longer * shorter * each,
            .scratch = inputs[0].bytes() + 3 * std::max(inputs[1].bytes(), output->bytes()),
            .delay = variant.on_gpu() ? 1e-3 + 5e-6 * shorter : 0};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    if constexpr (kWithCuda) {
      if (variant.on_gpu()) {
        cuda::start_solver(*workspace.stream);
        return [this](const Run& run) { solve_dense(system_, *cuda::make_solver(output->dtype, run.workspace), run); };
      }
    }
    return [this](const Run& run) { solve_dense(system_, *make_lapack(output->dtype, run.workspace.workers), run); };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    return check_dense(system_, originals, result, workers);
  }

 private:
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
      .summary = "Solve the dense system A X = B, by least squares if A is not square.",
      .inputs = {"A", "B"},
      .variants = {{"cusolver", Backend::kLibrary, "cuSOLVER", 0.6, Library::kCusolver},
                   {"lapack", Backend::kCpu, "LAPACK, a panel of columns a thread", 0.25, Library::kOpenBlas}},
      .examples = {"solve data/plate.mtx data/load.csv --verify -o x.csv",
                   "solve data/a.npy data/a.npy --json -o x.npy"},
      .bench = {{64, 256, 1024, 2048}, {"normal --shape {n}x{n} --dtype float64", "normal --shape {n} --seed 1"}},
      .make = make_operation<Solve>,
  };
}

}  // namespace gpukit
