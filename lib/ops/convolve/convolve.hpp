#pragma once

#include "kernels/common/stencil.hpp"
#include "lib/ops/convolve/weights.hpp"

namespace gpukit {

// The weights as the variants want them: in correlation order, and as factors where they have any.
struct Filter {
  std::vector<double> weights;
  std::optional<Factors> factors;
};

class ConvolveProblem final : public Problem {
 public:
  ConvolveProblem(const Spec& samples, const Stencil& stencil, std::shared_ptr<const Filter> filter);

  [[nodiscard]] std::string refusal(const Variant& variant) const override;
  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> cuttable_axes() const override { return {0}; }
  [[nodiscard]] Piece piece(const Box& box) const override;

 private:
  Stencil stencil_;
  std::shared_ptr<const Filter> filter_;
};

Step prepare_cpu_convolution(const Stencil& stencil, const Filter& filter, bool separable);
Step prepare_gpu_convolution(const Stencil& stencil, const Filter& filter, const Variant& variant,
                             const Workspace& workspace);

}  // namespace gpukit
