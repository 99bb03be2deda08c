// NumPy's indexing, as in x[100:200, ::-1, 0].
#pragma once

#include "lib/core/spec.hpp"

namespace gpukit::expr {

// What stands between two commas.
struct Subscript {
  enum class Kind : std::uint8_t { kIndex, kRange, kList, kNewAxis, kEllipsis };
  Kind kind = Kind::kRange;
  std::optional<Index> start;
  std::optional<Index> stop;
  Index step = 1;
  std::vector<Index> indices;  // one, or those of a list
  char axis = 0;               // its letter, as in Z=10:20; 0 if its place tells
};

// Takes the text between the brackets.
std::vector<Subscript> parse_subscripts(std::string_view text);

// Some of an array's elements, as another array.
struct View {
  struct Axis {
    Index extent;
    size_t source = 0;  // the array's axis along which it runs...
    Index step = 0;     // ...by so many elements at a time
  };

  std::vector<Axis> axes;
  Shape first;             // the position in the array of element 0
  size_t listed_axis = 0;  // if there is a list, the axis whose steps it counts
  std::vector<Index> list;

  static View whole(const Shape& shape);
  [[nodiscard]] Shape shape() const;
};

// A structured array is indexed by its elements, and keeps its fields. `name` is for messages.
View view_of(const std::vector<Subscript>& subscripts, const Spec& array, const std::string& name);

}  // namespace gpukit::expr
