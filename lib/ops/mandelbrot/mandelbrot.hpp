#pragma once

#include "kernels/mandelbrot/view.hpp"
#include "lib/core/operation.hpp"

namespace gpukit {

class MandelbrotProblem final : public Problem {
 public:
  explicit MandelbrotProblem(const View& view);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

 private:
  View view_;
};

void render_on_cpu(const View& view, void* out, const Workers& workers);

}  // namespace gpukit
