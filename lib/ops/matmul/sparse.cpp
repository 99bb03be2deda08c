// A sparse matrix with a dense matrix or vector. A dense A times a sparse B is the transpose of B' A'.
#include "kernels/matmul/sparse_rows.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/arrays/sparse_algebra.hpp"
#include "lib/cuda/balanced_product.hpp"
#include "lib/device/for_each.hpp"
#include "lib/ops/matmul/matmul.hpp"

namespace gpukit {
namespace {

class SparseMatmulProblem final : public Problem {
 public:
  SparseMatmulProblem(const MatmulProblem& dense, size_t which, Index nonzeros)
      : sizes_(dense.sizes()), sparse_(which), integers_(sizes_.dtype == DType::kInt64) {
    inputs = dense.inputs;
    inputs[which].nonzeros = nonzeros;
    output = dense.output;
    if (integers_) {
      inputs[0].dtype = inputs[1].dtype = output->dtype = DType::kFloat64;
      output->metadata.rounds_to = DType::kInt64;
    }
    if (which == 1)
      sizes_ = {.m = sizes_.n,
                .n = sizes_.m,
                .k = sizes_.k,
                .a = {.transposed = !sizes_.b.transposed},
                .b = {.transposed = !sizes_.a.transposed}};
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override {
    if (variant.library == Library::kCusparse)
      return std::max({inputs[0].stored(), inputs[1].stored(), output->stored()}) > INT32_MAX
                 ? "cuSPARSE is unreliable past 2^31 entries"
                 : "";
    if (variant.is(Multiplying::kBalanced)) return sizes_.n == 1 ? "" : "it takes one vector";
    return variant.is(Multiplying::kPlain) ? "" : "an operand is sparse; convert --dense expands it";
  }

  // The plain variants' efficiencies are for arithmetic, and this is bound by memory.
  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const double terms = static_cast<double>(inputs[sparse_].stored()) * static_cast<double>(sizes_.n);
    const bool plain = variant.is(Multiplying::kPlain);
    return {.bytes = footprint() * (plain ? 4 * variant.efficiency : 1),
            .flops = (is_complex(output->dtype) ? 8 : 2) * terms,
            .scratch = sizes_.a.transposed ? inputs[sparse_].bytes() : 0,
            .counted = true};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    if constexpr (kWithCuda) {
      if (variant.backend == Backend::kLibrary) cuda::start_sparse(*workspace.stream);
    }
    return [this, variant](const Run& run) {
      if (integers_ && !sums_stay_exact(run, sizes_.k))
        refuse("these integers are too large for an exact sparse product. Expand the matrix with convert --dense.");
      const Array turned = sizes_.a.transposed ? sparse_transpose(run.input(sparse_), run.workspace) : Array();
      visit_floating(output->dtype, [&]<class T>(T) {
        multiply(sizes_.a.transposed ? turned : run.input(sparse_), run.input(1 - sparse_).data<T>(),
                 run.output.data<T>(), variant, run.workspace);
      });
      run.result.facts.emplace_back("arithmetic", std::string(integers_ ? "exact" : "plain"));
    };
  }

  // Every column of the result, each by one pass over A's entries.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const Array& a = *originals[sparse_];
    const auto error_in = [&](Index j) {
      std::vector<Exact> sums(sizes_.m);
      std::vector<double> scales(sizes_.m, smallest_normal(result.dtype()));
      std::vector<double> lengths(sizes_.m);
      for (Index row = 0; row < a.shape()[0]; ++row) {
        for (Index at = a.csr->offsets()[row]; at < a.csr->offsets()[row + 1]; ++at) {
          const Index column = a.csr->columns()[at];
          const auto [i, k] = sizes_.a.transposed ? std::pair(column, row) : std::pair(row, column);
          const Exact term = exact_at(a, at) * exact_at(*originals[1 - sparse_],
                                                        sizes_.b.transposed ? j * sizes_.k + k : k * sizes_.n + j);
          sums[i] += term;
          scales[i] += std::abs(term.real()) + std::abs(term.imag());
          ++lengths[i];
        }
      }
      double worst = 0;
      for (Index i = 0; i < sizes_.m; ++i)
        worst = std::max(worst, scaled_error(exact_at(result, sparse_ == 1 ? j * sizes_.m + i : i * sizes_.n + j),
                                             sums[i], scales[i] * (1 + std::sqrt(lengths[i]))));
      return worst;
    };
    return {worst_error(sizes_.n, 4 * static_cast<double>(a.spec.stored() + sizes_.m), workers, error_in),
            8 * epsilon_of(result.dtype())};
  }

 private:
  // Waits.
  template <class T>
  void multiply(const Array& a, const T* b, T* c, const Variant& variant, const Workspace& place) const {
    const SparseMatrix<T> matrix{sizes_.m, a.csr->offsets(), a.csr->columns(), a.data<T>()};
    if constexpr (kWithCuda) {
      if (variant.library == Library::kCusparse && a.spec.stored() > 0)
        return cuda::multiply_sparse(a, b, sizes_.n, sizes_.b.transposed, c, sparse_ == 1, place);
      if (variant.is(Multiplying::kBalanced)) {
        const cuda::SparseProduct product = cuda::plan_balanced_product(matrix, a.spec.stored(), place);
        product(b, c);
        return place.wait();
      }
    }
    for_each(place, output->stored(),
             SparseRowProduct<T>{matrix.offsets, matrix.columns, matrix.values, b, c, sizes_.n,
                                 sizes_.b.transposed ? 1 : sizes_.n, sizes_.b.transposed ? sizes_.k : 1,
                                 sparse_ == 1 ? 1 : sizes_.n, sparse_ == 1 ? sizes_.m : 1},
             grain_for(divide_up(a.spec.stored(), sizes_.m)));
    place.wait();
  }

  Product sizes_;  // with the sparse operand as A
  size_t sparse_;
  bool integers_;
};

}  // namespace

std::unique_ptr<Problem> with_sparse_operand(const MatmulProblem& dense, size_t which, Index nonzeros) {
  return std::make_unique<SparseMatmulProblem>(dense, which, nonzeros);
}

}  // namespace gpukit
