#pragma once

#include "kernels/pad/padding.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// One box of a padded array, from one box of the array itself.
class PadProblem final : public Problem {
 public:
  struct Settings {
    Shape whole;  // the array before padding
    Border border;
    Padding::Word fill;
  };

  // Both boxes are counted from the array's own first element.
  PadProblem(DType dtype, Settings settings, Box held, Box wanted);

  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;
  [[nodiscard]] std::vector<size_t> tile_axes() const override { return all_axes(output->rank()); }
  [[nodiscard]] Tile tile(const Box& box) const override;

 private:
  Settings settings_;
  Box held_;
  Box wanted_;
};

}  // namespace gpukit
