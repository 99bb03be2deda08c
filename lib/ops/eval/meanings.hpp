// What each primitive means, in long double and by the standard library: the checker's side, which shares no code with
// kernels/expr.
#pragma once

#include "lib/arrays/comparison.hpp"
#include "lib/expr/program.hpp"

namespace gpukit::expr {

using Arguments = std::array<Precise, 3>;
using Meaning = std::function<Precise(const Arguments&)>;

inline bool is_nan(Precise z) { return std::isnan(z.real()) || std::isnan(z.imag()); }
inline bool is_unbounded(Precise z) { return !std::isfinite(z.real()) || !std::isfinite(z.imag()); }

Meaning meaning_of(const Primitive& primitive);

}  // namespace gpukit::expr
