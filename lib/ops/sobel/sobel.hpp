#pragma once

#include "kernels/sobel/gradient.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

class SobelProblem final : public Problem {
 public:
  SobelProblem(const Spec& samples, const Gradient& gradient, std::optional<DType> rounded_to);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return {0}; }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  Gradient gradient_;
};

void gradient_on_cpu(const Gradient& gradient, const void* in, const Target& target, const Workers& workers);

}  // namespace gpukit
