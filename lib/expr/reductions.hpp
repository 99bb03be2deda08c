// NumPy's reductions, from a few folds. Floating sums are kept in at least twice the precision of their terms.
#pragma once

#include "lib/expr/term.hpp"

namespace gpukit::expr {

struct Reduction {
  std::string name;
  std::optional<std::vector<Index>> axes;  // all if not given
  bool keeps_axes = false;
  double ddof = 0;
  double share = 0.5;  // of a quantile
};

const std::vector<std::string>& reduction_names();

Term reduce(const Reduction& reduction, const Term& term, Passes& passes);

}  // namespace gpukit::expr
