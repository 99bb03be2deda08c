#include <map>

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/sparse_algebra.hpp"
#include "lib/model/sparse_problem.hpp"
#include "lib/ops/matmul/matmul.hpp"

namespace gpukit {
namespace {

class SparseProductProblem final : public SparseResultProblem {
 public:
  SparseProductProblem(const Request& request, const MatmulProblem& dense)
      : SparseResultProblem(request, dense), sizes_(dense.sizes()) {
    if (sizes_.dtype != DType::kInt64) return;
    inputs[0].dtype = inputs[1].dtype = output->dtype = DType::kFloat64;
    output->metadata.rounds_to = DType::kInt64;
  }

  // Rows of the result, each summed anew. The operands' entries are listed by row of A and of B, as they are used.
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    using Lists = std::vector<std::vector<std::pair<Index, Exact>>>;
    const auto listed = [](const Array& matrix, bool transposed) {
      Lists lists(matrix.shape()[transposed ? 1 : 0]);
      for (Index row = 0; row < matrix.shape()[0]; ++row) {
        for (Index k = matrix.csr->offsets()[row]; k < matrix.csr->offsets()[row + 1]; ++k) {
          const Index column = matrix.csr->columns()[k];
          lists[transposed ? column : row].emplace_back(transposed ? row : column, exact_at(matrix, k));
        }
      }
      return lists;
    };
    const Lists a = listed(*originals[0], sizes_.a.transposed);
    const Lists b = listed(*originals[1], sizes_.b.transposed);
    const auto error_in = [&](Index row) {
      std::map<Index, std::pair<Exact, double>> sums;  // by column, with the sum of the terms' sizes
      for (const auto& [inner, left] : a[row]) {
        for (const auto& [column, right] : b[inner]) {
          sums[column].first += left * right;
          sums[column].second += std::abs(left * right);
        }
      }
      double worst = std::ssize(sums) == result.csr->offsets()[row + 1] - result.csr->offsets()[row] ? 0 : HUGE_VAL;
      for (const auto& [column, sum] : sums) {
        const Index at = find_entry(result, row, column);
        const double scale = sum.second + smallest_normal(result.dtype());
        worst = worse(worst, at < 0 ? HUGE_VAL : scaled_error(exact_at(result, at), sum.first, scale));
      }
      return worst;
    };
    return {worst_error(sizes_.m, 4096, workers, error_in), 8 * epsilon_of(result.dtype())};
  }

 private:
  [[nodiscard]] Array compute(const Run& run) const override {
    const bool integers = sizes_.dtype == DType::kInt64;
    if (integers && !sums_stay_exact(run, sizes_.k))
      refuse("these integers are too large for an exact sparse product. Expand the matrices with convert --dense.");
    const Array left = sizes_.a.transposed ? sparse_transpose(run.input(0), run.workspace) : Array();
    const Array right = sizes_.b.transposed ? sparse_transpose(run.input(1), run.workspace) : Array();
    run.result.facts.emplace_back("arithmetic", std::string(integers ? "exact" : "plain"));
    return sparse_product(sizes_.a.transposed ? left : run.input(0), sizes_.b.transposed ? right : run.input(1),
                          run.workspace);
  }

  Product sizes_;
};

}  // namespace

std::unique_ptr<Problem> with_both_sparse(const Request& request, const MatmulProblem& dense) {
  return std::make_unique<SparseProductProblem>(request, dense);
}

}  // namespace gpukit
