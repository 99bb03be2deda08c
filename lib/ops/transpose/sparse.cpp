#include "lib/arrays/comparison.hpp"
#include "lib/arrays/sparse_algebra.hpp"
#include "lib/model/sparse_problem.hpp"
#include "lib/ops/transpose/transpose.hpp"

namespace gpukit {
namespace {

class SparseTransposeProblem final : public SparseResultProblem {
 public:
  SparseTransposeProblem(const Request& request, const Problem& dense, bool conjugate)
      : SparseResultProblem(request, dense), conjugate_(conjugate) {}

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const Array& a = *originals[0];
    if (a.spec.stored() != result.spec.stored()) return {HUGE_VAL, 0};
    const auto error_in = [&](Index row) {
      double worst = 0;
      for (Index k = a.csr->offsets()[row]; k < a.csr->offsets()[row + 1]; ++k) {
        const Index at = find_entry(result, a.csr->columns()[k], row);
        const Exact expected = conjugate_ ? std::conj(exact_at(a, k)) : exact_at(a, k);
        worst = worse(worst, at < 0 ? HUGE_VAL : scaled_error(exact_at(result, at), expected, 1));
      }
      return worst;
    };
    return {worst_error(a.shape()[0], 64, workers, error_in), 0};
  }

 private:
  [[nodiscard]] Array compute(const Run& run) const override {
    Array result = sparse_transpose(run.input(), run.workspace);
    if (conjugate_) conjugate_entries(result);
    return result;
  }

  bool conjugate_;
};

}  // namespace

std::unique_ptr<Problem> kept_sparse(const Request& request, const TransposeProblem& dense, bool conjugate) {
  return std::make_unique<SparseTransposeProblem>(request, dense, conjugate);
}

}  // namespace gpukit
