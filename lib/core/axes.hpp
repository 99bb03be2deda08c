// Axes as users name them, and lengths along them.
#pragma once

#include "lib/core/spec.hpp"

namespace gpukit {

constexpr std::string_view kAxisLetters = "TCZYX";

// A letter, or else a number. A negative one counts from the end.
struct AxisName {
  Index number = 0;
  char letter = 0;
};

AxisName parse_axis(std::string_view text);
std::vector<AxisName> parse_axes(std::string_view text);  // such as 0,-1 or Z,Y,X

// These refuse an axis that the array lacks, and one that is named twice. `name` is the array's, for messages.
size_t find_axis(AxisName axis, const Spec& array, const std::string& name);
std::vector<size_t> find_axes(const std::vector<AxisName>& axes, const Spec& array, const std::string& name);

// The axes lettered Z, Y or X. Without letters: the time axis of a sound, or else all.
std::vector<size_t> spatial_axes(const Spec& array);

// A number of elements or, with a unit, a distance.
struct Length {
  double value = 0;
  std::string unit;
};

// Such as 2,0.3,0.3um. The last one's unit serves those that have none.
std::vector<Length> parse_lengths(std::string_view text);

// How many of the unit `to` make one `from`. NaN unless both are lengths, both are times, or they are the same.
double unit_ratio(const std::string& from, const std::string& to);

// The size of a's spacing over b's. NaN if either has none, or their units are unrelated.
double spacing_ratio(const AxisScale& a, const AxisScale& b);

// Refuses a distance if the axis has no spacing in a unit that it converts to.
double in_elements(const Length& length, const Spec& array, size_t axis);

}  // namespace gpukit
