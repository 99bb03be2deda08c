#pragma once

#include "lib/model/operation.hpp"
#include "lib/ops/mandelbrot/scene.hpp"

namespace gpukit {

const Choices<Arithmetic>& arithmetic_choices();

class MandelbrotProblem final : public Problem {
 public:
  MandelbrotProblem(std::shared_ptr<Scene> scene, Index first_row, Index rows);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return {0}; }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  void render(const View& view, const Run& run) const;

  std::shared_ptr<Scene> scene_;
  Index first_row_;
  Index rows_;
};

}  // namespace gpukit
