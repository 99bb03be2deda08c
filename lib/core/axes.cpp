#include "lib/core/axes.hpp"

#include <algorithm>
#include <cmath>
#include <map>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit {

double unit_ratio(const std::string& from, const std::string& to) {
  using Sizes = std::map<std::string, double>;
  static const Sizes kPicometres{{"pm", 1},    {"angstrom", 100}, {"Å", 100},        {"nm", 1e3},
                                 {"um", 1e6},  {"µm", 1e6},       {"μm", 1e6},       {"mm", 1e9},
                                 {"cm", 1e10}, {"m", 1e12},       {"inch", 2.54e10}, {"km", 1e15}};
  static const Sizes kNanoseconds{{"ns", 1}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"min", 6e10}, {"h", 3.6e12}};
  for (const Sizes* sizes : {&kPicometres, &kNanoseconds}) {
    if (sizes->contains(from) && sizes->contains(to)) return sizes->at(from) / sizes->at(to);
  }
  return from == to ? 1 : NAN;
}

double spacing_ratio(const AxisScale& a, const AxisScale& b) {
  return a.spacing == 0 || b.spacing == 0 ? NAN : std::abs(a.spacing / b.spacing) * unit_ratio(a.unit, b.unit);
}

AxisName parse_axis(std::string_view text) {
  const size_t letter = text.size() == 1 ? lower_case(kAxisLetters).find(lower_case(text)) : std::string::npos;
  if (letter != std::string::npos) return {.letter = kAxisLetters[letter]};
  const auto number = to_index(text);
  if (!number) refuse("'{}' is not a whole number, or one of the letters T, C, Z, Y and X", excerpt(text));
  return {*number};
}

std::vector<AxisName> parse_axes(std::string_view text) {
  std::vector<AxisName> axes;
  for (const std::string_view item : split(text, ",")) axes.push_back(parse_axis(item));
  return axes;
}

size_t find_axis(AxisName axis, const Spec& array, const std::string& name) {
  const std::string& dims = array.metadata.dims;
  if (axis.letter != 0) {
    if (const size_t at = dims.find(axis.letter); at != std::string::npos) return at;
    refuse("{} has no axis {}: its axes {}. Name them with --dims, or use numbers.", name, axis.letter,
           dims.empty() ? "have no letters" : "are " + dims);
  }
  const Index rank = std::ssize(array.shape);
  if (axis.number < -rank || axis.number >= rank)
    refuse("{} is {}, so it has no axis {}. Axes count from 0.", name, describe(array.shape), axis.number);
  return static_cast<size_t>(modulo(axis.number, rank));
}

std::vector<size_t> find_axes(const std::vector<AxisName>& axes, const Spec& array, const std::string& name) {
  std::vector<size_t> found;
  for (const AxisName axis : axes) {
    const size_t position = find_axis(axis, array, name);
    if (std::ranges::count(found, position) > 0) refuse("--axes names axis {} twice.", position);
    found.push_back(position);
  }
  return found;
}

std::vector<size_t> spatial_axes(const Spec& array) {
  const std::string& dims = array.metadata.dims;
  if (dims.empty() && array.metadata.sample_rate > 0) return {0};
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < shape_of_elements(array).size(); ++axis) {
    if (dims.empty() || dims[axis] == 'Z' || dims[axis] == 'Y' || dims[axis] == 'X') axes.push_back(axis);
  }
  return axes;
}

std::vector<Length> parse_lengths(std::string_view text) {
  std::vector<Length> lengths;
  for (const std::string_view item : split(text, ",")) {
    const size_t digits = std::min(item.find_last_of("0123456789."), item.size() - 1) + 1;
    lengths.push_back({parse_real(item.substr(0, digits)), std::string(trim(item.substr(digits)))});
  }
  for (Length& length : lengths) {
    if (length.unit.empty()) length.unit = lengths.back().unit;
  }
  return lengths;
}

double in_elements(const Length& length, const Spec& array, size_t axis) {
  if (length.unit.empty() || length.unit == "px") return length.value;
  const AxisScale scale = array.metadata.geometry.scale(axis);
  const double ratio = unit_ratio(length.unit, scale.unit);
  if (scale.spacing == 0 || std::isnan(ratio))
    refuse("axis {} has no spacing in {}. Give one with --spacing", axis, excerpt(length.unit));
  return length.value * ratio / std::abs(scale.spacing);
}

}  // namespace gpukit
