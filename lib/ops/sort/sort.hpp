#pragma once

#include "lib/model/operation.hpp"
#include "lib/primitives/rows.hpp"
#include "lib/primitives/sorting/sorting.hpp"

namespace gpukit {

class SortProblem final : public Problem {
 public:
  SortProblem(const Spec& input, bool indices, bool descending);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return leading_axes(output->shape); }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  Sorting sorting_;
};

}  // namespace gpukit
