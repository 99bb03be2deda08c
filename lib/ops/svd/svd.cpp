#include "lib/ops/svd/svd.hpp"

#include <utility>

#include "lib/algebra/openblas.hpp"
#include "lib/arrays/statistics.hpp"
#include "lib/core/config.hpp"
#include "lib/cuda/finite.hpp"
#include "lib/cuda/solver.hpp"
#include "lib/ops/eig/blocks.hpp"
#include "lib/ops/svd/gram_svd.hpp"
#include "lib/ops/svd/leading.hpp"
#include "lib/primitives/strided_copy.hpp"

namespace gpukit {
namespace {

class Svd final : public Operation {
 public:
  void declare(Options& options) override {
    options.count(
        "--rank", rank_, 1, INT32_MAX,
        "Find only the N largest values, by a block Krylov method. A may then be sparse, or larger than memory.");
    options.value(
        "--tol", "T", tolerance_, parse_non_negative,
        "With --rank, the largest residual, relative to the largest value. Default: 1e-8, or 1e-4 for float32.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    if (rank_) return std::make_unique<LeadingProblem>(request, Truncation{*rank_, tolerance_});
    return std::make_unique<SvdProblem>(request);
  }

 private:
  std::optional<Index> rank_;
  std::optional<double> tolerance_;
};

void require_finite_matrix(const Run& run) {
  const std::string reason = run.names[0] + " has NaN or infinite values, and so no singular values.";
  if constexpr (kWithCuda) {
    if (run.workspace.card != nullptr) return cuda::decline_unless_finite(run.input(), run.workspace, reason);
  }
  if (statistics_of(run.input(), run.workspace.workers).finite < run.input().spec.stored()) refuse("{}", reason);
}

}  // namespace

SvdProblem::SvdProblem(const Request& request) {
  const Spec& a = request.inputs[0];
  if (a.rank() < 2 || element_count(a.shape) == 0)
    refuse("{}, but it must be a matrix or a stack of matrices, and cannot be empty.", request.describe_input(0));
  const Shape stack(a.shape.begin(), a.shape.end() - 2);
  matrices_ = element_count(stack);
  rows_ = a.shape[a.rank() - 2];
  columns_ = a.shape.back();
  values_ = std::min(rows_, columns_);
  constexpr Index kMostValues = 23000;  // LAPACK counts its 4 n^2 + 7 n of scratch in 32 bits
  if (values_ > kMostValues || rows_ * columns_ > INT32_MAX)
    refuse("{}, but a matrix may have 2^31 elements and {} singular values at most. Ask for a few with --rank.",
           request.describe_input(0), kMostValues);

  single_ = is_floating(a.dtype) && !is_double(a.dtype) && !request.wants_double();
  const auto result = [&](bool complex, const Shape& own) {
    Spec spec{floating_type(complex, true), stack};
    spec.shape.insert(spec.shape.end(), own.begin(), own.end());
    if (single_) spec.metadata.rounds_to = floating_type(complex, false);
    return spec;
  };
  const bool complex = is_complex(a.dtype);
  inputs = {{floating_type(complex, true), a.shape}};
  output = result(false, {values_});
  further = {result(complex, {rows_, values_}), result(complex, {values_, columns_})};
  further[0]->metadata.row_names = a.metadata.row_names;
  further[1]->metadata.columns = a.metadata.columns;
  for (size_t i = 0; i < further.size(); ++i) {
    if (!request.wanted.further[i]) further[i].reset();
  }
}

Cost SvdProblem::cost(const Variant& variant) const {
  const bool vectors = further[0] || further[1];
  const Index bytes = inputs[0].bytes() / matrices_;
  const auto values = static_cast<double>(values_);
  constexpr Index kFewestForGram = Index{1} << 20;  // elements
  const bool gram_pays = gram_applies() && rows_ * columns_ >= kFewestForGram;
  const double effort = variant.is(Decomposing::kByLibrary) ? 1 : gram_pays ? 0.2 : 1.5;
  // Through A'A, what A has beyond a square only goes into products, which run near the peak.
  constexpr double kProductsSpeed = 50;
  const double squares = static_cast<double>(matrices_) * values * values;
  const double elements =
      squares + (static_cast<double>(inputs[0].stored()) - squares) / (effort < 1 ? kProductsSpeed : 1);
  // Half of the reduction to two diagonals is bound by memory, and a card starts each column's work by itself.
  return {.bytes = effort * elements * values * 2,
          .flops = effort * (vectors ? 14 : 4) * elements * values * (is_complex(inputs[0].dtype) ? 4 : 1),
          .scratch = (vectors || variant.is(Decomposing::kByGram) ? 7 : 2) * bytes,
          .delay = variant.on_gpu() ? effort * static_cast<double>(matrices_) * (2e-3 + 1e-4 * values) : 0};
}

// In double precision the library still decomposes R, which gains nothing if that is nearly as large as A.
bool SvdProblem::gram_applies() const {
  return !is_complex(inputs[0].dtype) && (single_ || std::max(rows_, columns_) >= 4 * values_);
}

// A wide matrix is transposed, which exchanges its factors.
bool SvdProblem::decompose_by_gram(Factoriser& factoriser, Index number, const Run& run) const {
  const Workspace& place = run.workspace;
  const GramAlgebra algebra(factoriser, place);
  const auto method = single_ ? svd_by_gram : svd_by_cholesky_qr;
  const DoubleMatrix a{const_cast<double*>(run.input().data<double>()) + number * rows_ * columns_, rows_, columns_};
  double* const values = run.output.data<double>() + number * values_;
  double* const u = further[0] ? run.further[0].data<double>() + number * rows_ * values_ : nullptr;
  double* const vt = further[1] ? run.further[1].data<double>() + number * values_ * columns_ : nullptr;
  const DoubleMatrix square = algebra.allocate(values_, values_);
  if (rows_ >= columns_) return method(a, {values, u, vt != nullptr ? vt : square.data}, factoriser, place);

  const DoubleMatrix v = further[0] || further[1] ? algebra.allocate(columns_, values_) : DoubleMatrix();
  if (!method(algebra.copy(a.view().transposed()), {values, v.data, square.data}, factoriser, place)) return false;
  if (v.data != nullptr) apply_sign_rule(place, v.view(), square.view().transposed());
  if (u != nullptr) algebra.store(square.view().transposed(), u);
  if (vt != nullptr) algebra.store(v.view().transposed(), vt);
  return true;
}

// The libraries take column-major matrices that are not wide. A wide row-major matrix is such a one as it lies: its
// own transpose, whose factors are its own in the other order. A tall one is transposed on the way in and out.
void SvdProblem::decompose_by_library(Factoriser& factoriser, Index number, const Run& run) const {
  const Workspace& place = run.workspace;
  const Index size = size_of(inputs[0].dtype);
  const Index longer = std::max(rows_, columns_);
  const bool tall = rows_ > columns_;
  const auto copy = [&](const std::byte* from, std::byte* to, Index rows, Index columns) {  // the target's extents
    copy_strided(from, to, size, {{rows, tall ? 1 : columns, columns}, {columns, tall ? rows : 1, 1}}, place);
  };
  const bool vectors = further[0] || further[1];
  const Buffer matrix = place.allocate_bytes(rows_ * columns_ * size);
  const Buffer left = vectors ? place.allocate_bytes(longer * values_ * size) : Buffer();
  const Buffer right = vectors ? place.allocate_bytes(values_ * values_ * size) : Buffer();
  copy(run.input().data() + number * rows_ * columns_ * size, matrix.get(), values_, longer);
  if (!factoriser.svd({matrix.get(), longer, values_, longer}, run.output.data<double>() + number * values_, left.get(),
                      right.get()))
    fail(ErrorKind::kAnswer, "the singular values of {} did not converge. Try another --backend.", run.names[0]);
  if (vectors) {
    visit_double(inputs[0].dtype, [&]<class T>(T) {
      const Strided<T> long_vectors{reinterpret_cast<T*>(left.get()), longer, values_, 1, longer};
      const Strided<T> short_vectors{reinterpret_cast<T*>(right.get()), values_, values_, values_, 1};
      apply_sign_rule(place, tall ? short_vectors : long_vectors, tall ? long_vectors : short_vectors);
    });
  }
  if (further[0])
    copy((tall ? left : right).get(), run.further[0].data() + number * rows_ * values_ * size, rows_, values_);
  if (further[1])
    copy((tall ? right : left).get(), run.further[1].data() + number * values_ * columns_ * size, values_, columns_);
}

void SvdProblem::decompose(Factoriser& factoriser, bool tries_gram, const Run& run) const {
  bool used_library = false;
  for (Index number = 0; number < matrices_; ++number) {
    if (tries_gram && decompose_by_gram(factoriser, number, run)) continue;
    if (!std::exchange(used_library, true)) require_finite_matrix(run);
    decompose_by_library(factoriser, number, run);
  }
  run.workspace.wait();
  run.result.facts = {{"method", std::string(used_library ? "bidiagonal" : single_ ? "gram" : "cholesky-qr")}};
}

Step SvdProblem::prepare(const Variant& variant, [[maybe_unused]] const Workspace& workspace) const {
  const bool gram = variant.is(Decomposing::kByGram) && gram_applies();
  if constexpr (kWithCuda) {
    if (variant.on_gpu()) {
      cuda::start_solver(*workspace.stream);
      return [=, this](const Run& run) { decompose(*cuda::make_solver(inputs[0].dtype, run.workspace), gram, run); };
    }
  }
  return [=, this](const Run& run) { decompose(*make_lapack(inputs[0].dtype, run.workspace.workers), gram, run); };
}

Declaration declare_svd() {
  return {
      .name = "svd",
      .summary =
          "Find the singular values s, largest first. The further results u and vt are the thin factors, as in NumPy.",
      .inputs = {"A"},
      .results = {"s", "u", "vt"},
      .variants = {{"cusolver", Backend::kLibrary, "cuSOLVER", 0.1, Library::kCusolver},
                   {"lapack", Backend::kCpu, "LAPACK's divide and conquer, on one thread", 0.03, Library::kOpenBlas},
                   Variant{"gram", Backend::kLibrary, "through A'A, in float64 products; else cuSOLVER", 0.1,
                           Library::kCusolver, "cusolver"}
                       .by(Decomposing::kByGram),
                   Variant{"gram-cpu", Backend::kCpu, "the same steps through OpenBLAS; else LAPACK", 0.03,
                           Library::kOpenBlas, "lapack"}
                       .by(Decomposing::kByGram)},
      .examples = {"svd data/a.npy -o s.csv -o u=u.npy", "svd data/a.npy --rank 5 -o all.npz",
                   "svd data/a.npy --as f then eval 'f.u * f' then matmul f.vt -o again.npy"},
      .bench = {{64, 256, 1024}, {"normal --shape {n}x{n} --dtype float64"}},
      .make = make_operation<Svd>,
  };
}

}  // namespace gpukit
