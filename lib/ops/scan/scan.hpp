#pragma once

#include "lib/primitives/rows.hpp"

namespace gpukit {

class ScanProblem final : public Problem {
 public:
  explicit ScanProblem(const Spec& input) {
    inputs = {input};
    output = input;
  }

  [[nodiscard]] Cost cost(const Variant& /*variant*/) const override {
    return {.bytes = 1.5 * footprint(), .launches = 5};
  }
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return leading_axes(output->shape); }
  [[nodiscard]] Tile tile(const Box& box) const override {
    return {std::make_unique<ScanProblem>(Spec{output->dtype, box.extent}), {box}};
  }
};

}  // namespace gpukit
