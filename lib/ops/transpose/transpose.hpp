#pragma once

#include "kernels/transpose/permutation.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// Output axis i is input axis axes[i].
class TransposeProblem final : public Problem {
 public:
  TransposeProblem(const Spec& input, std::vector<size_t> axes, bool conjugate);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return axes_; }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  std::vector<size_t> axes_;
  bool conjugate_;
  Permutation permutation_;
};

// The same transposition of a sparse matrix, as a sparse one.
std::unique_ptr<Problem> kept_sparse(const Request& request, const TransposeProblem& dense, bool conjugate);

}  // namespace gpukit
