#include "lib/ops/eval/meaning.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/derive.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

// The values are new, but they still lie where an input's did.
Metadata layout_of(const Shape& shape, const expr::Scope& scope) {
  for (const auto& [name, spec] : scope.arrays) {
    const Metadata& old = spec.metadata;
    Metadata kept{.geometry = {.resolution = old.geometry.resolution}, .no_data = old.no_data};
    if (old.picture() && spec.rank() == 3 && Shape(spec.shape.begin(), spec.shape.end() - 1) == shape) {
      kept.dims = "YX";
      return kept;
    }
    const bool frame = old.stack() && Shape(spec.shape.begin() + 1, spec.shape.end()) == shape;
    if (!frame && spec.shape != shape) continue;
    kept.dims = old.dims.substr(frame ? 1 : 0);
    kept.aligned = old.aligned;
    kept.alpha = old.alpha;
    kept.bands = old.bands;
    kept.colours = old.colours;
    if (frame) return kept;
    kept.spectrum = old.spectrum;
    kept.sample_rate = old.sample_rate;
    kept.time_unit = old.time_unit;
    return kept;
  }
  return {};
}

// Arithmetic on pictures keeps their black and white: those of the deepest, or of the type that it casts to.
Metadata meaning_of(const Spec& result, const expr::Scope& scope) {
  Metadata meaning = layout_of(result.shape, scope);
  meaning.computed = true;
  meaning.widened = result.dtype == DType::kInt64;
  if (result.dtype == DType::kBool || is_complex(result.dtype)) return meaning;
  for (const auto& [name, spec] : scope.arrays) {
    if (spec.metadata.levels.depth && !spec.metadata.centred && spec.metadata.levels.white() > meaning.levels.white())
      meaning.levels = spec.metadata.levels;
  }
  if (meaning.levels.depth && meaning.levels.depth != result.dtype && Target{.type = result.dtype}.rounds())
    meaning.levels = {.depth = result.dtype};
  return meaning;
}

// That of the first input that has any, and that gives the result an axis. Along an axis that was cut or reduced the
// place is unknown.
Geometry geometry_of(const expr::Program& program, const expr::Scope& scope) {
  const Shape& shape = program.result.shape;
  for (size_t input = 0; input < scope.arrays.size(); ++input) {
    const Spec& spec = scope.arrays[input].second;
    const Metadata& old = spec.metadata;
    if (old.geometry.scales.empty() && !old.geometry.placement.header) continue;
    if (program.elementwise && spec.shape == shape) return old.geometry;
    IndexMap map{std::vector<IndexMap::Axis>(shape.size()), std::vector<double>(spec.rank(), NAN)};
    for (size_t axis = 0; axis < program.origins.size(); ++axis) {
      const std::optional<expr::AxisOrigin>& origin = program.origins[axis];
      if (!origin || origin->input != input) continue;
      map.axes[axis] = {shape[axis], origin->axis};
      if (origin->intact) map.first[origin->axis] = 0;
    }
    for (size_t axis = 0; axis < spec.rank(); ++axis) {
      if (spec.shape[axis] == 1) map.first[axis] = 0;
    }
    const bool broadcast = program.elementwise && spec.rank() < shape.size() &&
                           std::ranges::any_of(
                               scope.arrays,
                               [&](const auto& other) {
                                 return other.second.shape == shape && other.second.metadata.geometry != Geometry();
                               });
    if (!broadcast && std::ranges::any_of(map.axes, [](const IndexMap::Axis& axis) { return axis.source.has_value(); }))
      return derive_geometry(spec, map);
  }
  return {};
}

// Letters, names, rates and the layout of a spectrum go with the axes that they belong to. A picture's letters are
// layout_of()'s to decide.
void follow_axes(const expr::AxisOrigins& origins, const expr::Scope& scope, Spec& result) {
  Metadata& metadata = result.metadata;
  std::string dims(origins.size(), kUnnamedAxis);
  bool from_stack = false;
  metadata.columns.clear();
  if (!origins.empty()) metadata.spectrum = {};
  for (size_t axis = 0; axis < origins.size(); ++axis) {
    if (!origins[axis]) continue;
    const expr::AxisOrigin& origin = *origins[axis];
    const size_t source = origin.axis;
    const Spec& spec = scope.arrays[origin.input].second;
    const Metadata& old = spec.metadata;
    if (!old.dims.empty()) dims[axis] = old.dims[source];
    from_stack |= !old.dims.empty() && !old.picture();
    if (axis == 0) metadata.sample_rate = expr::sample_rate_along(origin, spec);
    if (!origin.intact) continue;
    metadata.spectrum.take_axis(axis, old.spectrum, source);
    if (axis == 0 && source == 0) metadata.take_rows(old);
    if (axis + 1 == origins.size() && source + 1 == spec.rank() && spec.rank() == origins.size())
      metadata.columns = old.columns;
  }
  // A column that mixes two of different names has neither.
  for (const auto& [name, spec] : scope.arrays) {
    const auto& names = spec.metadata.columns;
    if (names.size() == metadata.columns.size() && names != metadata.columns) metadata.columns.clear();
  }
  if (!from_stack && !(metadata.dims.empty() && Metadata{.dims = dims}.stack())) return;
  metadata.dims = dims;
  if (dims.find(kUnnamedAxis) != std::string::npos && !metadata.stack()) metadata.dims.clear();
  metadata.alpha &= dims.ends_with('C');
}

}  // namespace

Spec result_with_meaning(const expr::Program& program, const expr::Scope& scope) {
  Spec result = program.result;
  result.metadata = meaning_of(result, scope);
  follow_axes(program.origins, scope, result);
  Geometry& geometry = result.metadata.geometry;
  const Geometry followed = geometry_of(program, scope);
  geometry = {followed.scales, geometry.resolution, followed.placement};
  return result;
}

}  // namespace gpukit
