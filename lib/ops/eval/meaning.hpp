// What the result of an expression keeps of its inputs' axes, names and places.
#pragma once

#include "lib/expr/typing.hpp"

namespace gpukit {

Spec result_with_meaning(const expr::Program& program, const expr::Scope& scope);

}  // namespace gpukit
