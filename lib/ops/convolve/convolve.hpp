#pragma once

#include "lib/image/correlation/correlation.hpp"

namespace gpukit {

class ConvolveProblem final : public Problem {
 public:
  ConvolveProblem(Correlation correlation, std::shared_ptr<const Filter> filter, std::optional<DType> rounded_to);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(output->rank()); }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  Correlation correlation_;
  std::shared_ptr<const Filter> filter_;
};

}  // namespace gpukit
