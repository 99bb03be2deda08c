#pragma once

#include "lib/device/factoriser.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// The thin decomposition of each matrix in a stack, in double precision. The further results are u and vt.
class SvdProblem final : public Problem {
 public:
  explicit SvdProblem(const Request& request);

  [[nodiscard]] Cost cost(const Variant& variant) const override;
  [[nodiscard]] Step prepare(const Variant& variant, const Workspace& workspace) const override;
  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override;

 private:
  void decompose(Factoriser& factoriser, const Run& run) const;

  Index matrices_;
  Index rows_;
  Index columns_;
  Index values_;  // of each matrix: the smaller of those two
};

}  // namespace gpukit
