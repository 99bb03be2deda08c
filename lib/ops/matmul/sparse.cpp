// A sparse A times a dense matrix or vector.
#include <numeric>

#include "kernels/matmul/sparse_rows.hpp"
#include "lib/core/comparison.hpp"
#include "lib/core/for_each.hpp"
#include "lib/cuda/sparse.hpp"
#include "lib/ops/matmul/matmul.hpp"

namespace gpukit {
namespace {

// Sorted on the host: summing down columns on a GPU would not give the same bits on every run.
Array transposed(const Array& matrix, const Workspace& workspace) {
  const Index rows = matrix.shape()[0];
  const Index count = matrix.spec.stored();
  const Index size = size_of(matrix.dtype());
  const std::vector<Index> offsets = workspace.fetch(matrix.csr->offsets(), rows + 1);
  const std::vector<std::int32_t> columns = workspace.fetch(matrix.csr->columns(), count);
  const std::vector<std::byte> values = workspace.fetch(matrix.data(), count * size);

  std::vector<Index> next(matrix.shape()[1] + 2);
  for (const std::int32_t column : columns) ++next[column + 2];
  std::partial_sum(next.begin(), next.end(), next.begin());
  std::vector<std::int32_t> new_columns(count);
  std::vector<std::byte> new_values(values.size());
  for (Index row = 0; row < rows; ++row) {
    for (Index at = offsets[row]; at < offsets[row + 1]; ++at) {
      const Index place = next[columns[at] + 1]++;
      new_columns[place] = static_cast<std::int32_t>(row);
      std::copy_n(&values[at * size], size, &new_values[place * size]);
    }
  }
  const auto placed = [&](const auto& items) {
    const auto bytes = static_cast<Index>(std::span(items).size_bytes());
    Buffer buffer = workspace.allocate_bytes(bytes);
    workspace.put(buffer.get(), items.data(), bytes);
    return buffer;
  };
  return {{matrix.dtype(), {matrix.shape()[1], rows}, count},
          workspace.card,
          placed(new_values),
          std::make_shared<Csr>(placed(next), placed(new_columns))};
}

class SparseMatmulProblem final : public Problem {
 public:
  SparseMatmulProblem(const MatmulProblem& dense, Index nonzeros) : sizes_(dense.sizes()) {
    inputs = dense.inputs;
    inputs[0].nonzeros = nonzeros;
    output = dense.output;
  }

  [[nodiscard]] std::string refusal(const Variant& variant) const override {
    if (variant.name == "cusparse")
      return std::max({inputs[0].stored(), inputs[1].stored(), output->stored()}) > INT32_MAX
                 ? "cuSPARSE is unreliable past 2^31 entries"
                 : "";
    return variant.name == "naive" || variant.name == "direct" ? "" : "A is sparse; convert --dense expands it";
  }

  // The variants' efficiencies are for arithmetic, and this is bound by memory.
  [[nodiscard]] Cost cost(const Variant& variant) const override {
    const double terms = static_cast<double>(inputs[0].stored()) * static_cast<double>(sizes_.n);
    return {.bytes = footprint() * (variant.backend == Backend::kLibrary ? 1 : 4 * variant.efficiency),
            .flops = (is_complex(sizes_.dtype) ? 8 : 2) * terms,
            .launches = variant.backend == Backend::kLibrary ? 0.0 : 1.0,
            .scratch = sizes_.a.transposed ? inputs[0].bytes() : 0,
            .counted = true};
  }

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override {
    if constexpr (kWithCuda) {
      if (variant.backend == Backend::kLibrary) cuda::start_sparse(*workspace.stream);
    }
    return [this, library = variant.backend == Backend::kLibrary](const Run& run) {
      const Array turned = sizes_.a.transposed ? transposed(run.input(0), run.workspace) : Array();
      multiply(sizes_.a.transposed ? turned : run.input(0), library, run);
      if (run.workspace.card != nullptr) run.workspace.stream->synchronize();  // before `turned` ends
    };
  }

  // A few columns of the result in full, each by one pass over A's entries.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const Array& a = *originals[0];
    const auto error_in = [&](Index j) {
      std::vector<Exact> sums(sizes_.m);
      std::vector<double> scales(sizes_.m, smallest_normal(result.dtype()));
      std::vector<double> lengths(sizes_.m);
      for (Index row = 0; row < a.shape()[0]; ++row) {
        for (Index at = a.csr->offsets()[row]; at < a.csr->offsets()[row + 1]; ++at) {
          const Index column = a.csr->columns()[at];
          const auto [i, k] = sizes_.a.transposed ? std::pair(column, row) : std::pair(row, column);
          const Exact term =
              exact_at(a, at) * exact_at(*originals[1], sizes_.b.transposed ? j * sizes_.k + k : k * sizes_.n + j);
          sums[i] += term;
          scales[i] += std::abs(term.real()) + std::abs(term.imag());
          ++lengths[i];
        }
      }
      double worst = 0;
      for (Index i = 0; i < sizes_.m; ++i)
        worst = std::max(
            worst, scaled_error(exact_at(result, i * sizes_.n + j), sums[i], scales[i] * (1 + std::sqrt(lengths[i]))));
      return worst;
    };
    return {worst_error(sizes_.n, 4 * static_cast<double>(a.spec.stored() + sizes_.m), workers, error_in),
            8 * epsilon_of(result.dtype())};
  }

 private:
  void multiply(const Array& a, bool library, const Run& run) const {
    if constexpr (kWithCuda) {
      if (library && a.spec.stored() > 0)
        return cuda::multiply_sparse(a, run.input(1).data(), sizes_.n, sizes_.b.transposed, run.output.data(),
                                     run.workspace);
    }
    visit_floating(sizes_.dtype, [&]<class T>(T) {
      for_each(run.workspace, output->stored(),
               SparseRowProduct<T>{a.csr->offsets(), a.csr->columns(), a.data<T>(), run.input(1).data<T>(),
                                   run.output.data<T>(), sizes_.n, sizes_.b.transposed ? 1 : sizes_.n,
                                   sizes_.b.transposed ? sizes_.k : 1},
               grain_for(divide_up(a.spec.stored(), sizes_.m)));
    });
  }

  Product sizes_;
};

}  // namespace

std::unique_ptr<Problem> with_sparse_left(const MatmulProblem& dense, Index nonzeros) {
  return std::make_unique<SparseMatmulProblem>(dense, nonzeros);
}

}  // namespace gpukit
