// From an expression and what its names stand for to a Program.
#pragma once

#include "lib/expr/program.hpp"
#include "lib/expr/syntax.hpp"

namespace gpukit::expr {

struct Scope {
  std::vector<NamedArray> arrays;  // in the order of the inputs
  std::vector<std::pair<std::string, Number>> numbers;

  // The shape that i0, n0 and fftfreq refer to, and the box of it that the arrays are cut to, if they are.
  Shape domain;
  std::optional<Box> piece;
};

// What all the arrays broadcast to, or else the shape of the first.
Shape domain_of(const Scope& scope);

// The result is broadcast to `shape`, if that is given.
Program make_program(const Expression& expression, const Scope& scope, const std::optional<Shape>& shape);

}  // namespace gpukit::expr
