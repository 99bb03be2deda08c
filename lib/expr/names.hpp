// The names that an expression uses, as far as its syntax tells.
#pragma once

#include "lib/expr/syntax.hpp"

namespace gpukit::expr {

bool is_axis_letter(const Syntax& syntax);

// Such as f.u, which may name a further result of a stage. Empty if the member's owner is not a name.
std::string dotted_name(const Syntax& member);

// The names that it may need values for, in order. f.u gives both that and, after it, f.
std::vector<std::string> names_in(const Expression& expression);

}  // namespace gpukit::expr
