#pragma once

#include "lib/expr/subscript.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

class SliceProblem final : public Problem {
 public:
  SliceProblem(const Spec& input, expr::View view);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(shape_of_elements(*output).size()); }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  expr::View view_;
};

}  // namespace gpukit
