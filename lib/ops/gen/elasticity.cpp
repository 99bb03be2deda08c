#include "kernels/gen/elasticity.hpp"

#include <array>

#include "lib/arrays/comparison.hpp"
#include "lib/device/for_each.hpp"
#include "lib/ops/gen/gen.hpp"

namespace gpukit {
namespace {

class ElasticityProblem final : public Problem {
 public:
  ElasticityProblem(const Shape& bricks, const Wanted& wanted) {
    constexpr double kMostUnknowns = INT32_MAX;
    double unknowns = 3;
    for (const Index extent : bricks) unknowns *= static_cast<double>(extent) + 1;
    if (bricks.size() != 3 || std::ranges::min(bricks) < 1 || unknowns > kMostUnknowns)
      refuse("--shape is {}, but a block needs three extents, as in 12x3x3, and fewer than 2^31 unknowns.",
             describe_extents(bricks));
    std::ranges::copy(bricks, grid_.bricks);
    const Index rows = 3 * grid_.nodes();
    output = {DType::kFloat64, {rows, rows}, 9 * grid_.pairs()};
    further.resize(2);
    if (wanted.further[kCoordinates]) further[kCoordinates] = Spec{DType::kFloat64, {grid_.nodes(), 3}};
    if (wanted.further[kMass]) further[kMass] = Spec{DType::kFloat64, {rows, rows}, 3 * grid_.pairs()};
  }

  [[nodiscard]] Cost cost(const Variant& /*variant*/) const override {
    return {footprint(), 40 * static_cast<double>(output->stored())};
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) {
      const auto fill = [&](Array& matrix, bool mass) {
        const ElasticityRow row{grid_, mass, matrix.csr->offsets(), matrix.csr->columns(), matrix.data<double>()};
        for_each(run.workspace, matrix.shape()[0], row, grain_for(81));
      };
      fill(run.output, false);
      if (further[kMass]) fill(run.further[kMass], true);
      if (further[kCoordinates])
        for_each(run.workspace, 3 * grid_.nodes(), NodeCoordinates{grid_, run.further[kCoordinates].data<double>()});
    };
  }

  // The patch test. A uniform strain gives a uniform stress, which pulls only on the block's faces.
  [[nodiscard]] Check check(Inputs /*originals*/, const Array& result, const Workers& workers) const override {
    using Triple = std::array<double, 3>;
    static constexpr Triple kSlopes{1, 2, 3};  // each displacement is so many times x, and so is 0 at the clamp
    constexpr double kShear = 5.0 / 13;
    constexpr double kLame = 15.0 / 26;
    const Index depth = grid_.bricks[2] + 1;
    const Index layer = (grid_.bricks[1] + 1) * depth;
    const auto error_in = [&](Index row) {
      double force = 0;
      for (Index k = result.csr->offsets()[row]; k < result.csr->offsets()[row + 1]; ++k) {
        const Index column = result.csr->columns()[k];
        const Index x = column / 3 / layer + 1;
        force += result.at(k).re * kSlopes.at(column % 3) * static_cast<double>(x);
      }
      const std::array<Index, 3> at{row / 3 / layer + 1, row / 3 % layer / depth, row / 3 % depth};
      const auto own = static_cast<size_t>(row % 3);
      for (size_t face = 0; face < 3; ++face) {
        double area = at.at(face) == grid_.bricks[face] ? 1 : at.at(face) == 0 ? -1 : 0;  // signed as the normal is
        for (size_t axis = 0; axis < 3; ++axis) area *= axis != face && at.at(axis) % grid_.bricks[axis] == 0 ? 0.5 : 1;
        force -= area * ((own == face ? kLame * kSlopes[0] : 0) +
                         kShear * ((face == 0 ? kSlopes.at(own) : 0) + (own == 0 ? kSlopes.at(face) : 0)));
      }
      return std::abs(force) / static_cast<double>(at[0]);
    };
    return {worst_error(result.shape()[0], 256, workers, error_in), 100 * epsilon_of(result.dtype())};
  }

 private:
  static constexpr size_t kCoordinates = 0;
  static constexpr size_t kMass = 1;

  BrickGrid grid_;
};

}  // namespace

std::unique_ptr<Problem> elastic_block(const Shape& bricks, const Wanted& wanted) {
  return std::make_unique<ElasticityProblem>(bricks, wanted);
}

}  // namespace gpukit
