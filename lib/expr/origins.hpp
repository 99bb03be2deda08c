// Which axes of the inputs a term's axes run along, so that their names, rates and letters can follow them.
#pragma once

#include <optional>

#include "lib/core/spec.hpp"

namespace gpukit::expr {

using NamedArray = std::pair<std::string, Spec>;

struct AxisOrigin {
  size_t input;
  size_t axis;
  bool intact = true;                 // it takes every index, in order
  Index step = 1;                     // from one index that it takes to the next; 0 once it has been reduced
  const NamedArray* array = nullptr;  // the input in its Scope; only valid while the expression is being typed
};
using AxisOrigins = std::vector<std::optional<AxisOrigin>>;  // one for each axis, or none at all

// Of the samples that it takes. 0 unless it is the time of a recording.
double sample_rate_along(const AxisOrigin& origin, const Spec& input);

// For two axes whose elements are paired off: the one that knows more about itself, or else the first. Refuses two
// that mean different things.
AxisOrigin common_origin(const AxisOrigin& a, const AxisOrigin& b);

// That of the first array that is a shifted or halved spectrum, with its axes numbered as in a shape of `rank` axes.
SpectrumLayout spectrum_among(const std::vector<NamedArray>& arrays, size_t rank);

}  // namespace gpukit::expr
