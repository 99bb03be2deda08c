#pragma once

#include "kernels/gen/generators.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

class GenProblem final : public Problem {
 public:
  GenProblem(Pattern pattern, Shape shape, std::uint64_t seed, DType wanted);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

 private:
  Pattern pattern_;
  Shape shape_;  // a Poisson matrix's grid
  std::uint64_t seed_;
  PoissonRow poisson_;
};

// The stiffness matrix of so many bricks, with the further results coordinates and mass.
std::unique_ptr<Problem> elastic_block(const Shape& bricks, const Wanted& wanted);

}  // namespace gpukit
