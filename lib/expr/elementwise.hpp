// NumPy's functions of single elements, and its rules for their types.
#pragma once

#include "lib/expr/term.hpp"

namespace gpukit::expr {

const std::vector<std::string>& elementwise_names();

Term call(std::string_view name, const std::vector<Term>& arguments);

// The type in which NumPy 2 would combine them, but for a plain integer that an array's type cannot hold.
DType promoted(const std::vector<Term>& terms);

}  // namespace gpukit::expr
