#include "lib/expr/origins.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/derive.hpp"
#include "lib/core/error.hpp"

namespace gpukit::expr {
namespace {

bool runs_along_columns(const AxisOrigin& origin) { return origin.array->second.rank() == 2 && origin.axis == 1; }

// What an axis knows about itself. The later kinds decide more of what the next stages compute.
enum class Meaning : std::uint8_t { kNone, kPlace, kNames, kTime, kFrequency };

Meaning meaning_of(const AxisOrigin& origin) {
  const Spec& input = origin.array->second;
  const Metadata& own = input.metadata;
  if (own.spectrum != SpectrumLayout()) return Meaning::kFrequency;
  if (sample_rate_along(origin, input) > 0) return Meaning::kTime;
  if (origin.axis == 0 && (own.row_names || !own.dropped_rows.empty())) return Meaning::kNames;
  if (origin.axis + 1 == input.rank() && !own.columns.empty()) return Meaning::kNames;
  const bool is_placed = !own.dims.empty() || own.geometry.has_spacing() || own.geometry.placement.header;
  return is_placed ? Meaning::kPlace : Meaning::kNone;
}

void require_same_meaning(const AxisOrigin& a, const AxisOrigin& b) {
  const auto& [name, spec] = *a.array;
  const auto& [other_name, other_spec] = *b.array;
  const double rate = sample_rate_along(a, spec);
  const double other_rate = sample_rate_along(b, other_spec);
  if (a.input != b.input && rate > 0 && other_rate > 0 && rate != other_rate)
    refuse("{} has a sample rate of {} Hz, but {} has {} Hz. Resample one of them first.", name, rate, other_name,
           other_rate);
  if (!a.intact || !b.intact) return;
  const Metadata& own = spec.metadata;
  const Metadata& other = other_spec.metadata;
  const auto is_shuffled = [](const auto& x, const auto& y) { return x != y && std::ranges::is_permutation(x, y); };
  if (runs_along_columns(a) && runs_along_columns(b) && is_shuffled(own.columns, other.columns))
    refuse("{} and {} have their columns in different orders. Put them in one with --columns.", name, other_name);
  if (is_shuffled(own.dims, other.dims) && own.dims[a.axis] != other.dims[b.axis])
    refuse("the axes of {} are {}, but those of {} are {}. Put them in one order with transpose.", name, own.dims,
           other_name, other.dims);
}

}  // namespace

double sample_rate_along(const AxisOrigin& origin, const Spec& input) {
  if (origin.axis != 0 || origin.step == 0) return 0;
  return thinned_rate(input.metadata.sample_rate, static_cast<double>(std::abs(origin.step)));
}

AxisOrigin common_origin(const AxisOrigin& a, const AxisOrigin& b) {
  require_same_meaning(a, b);
  return meaning_of(a) >= meaning_of(b) ? a : b;
}

SpectrumLayout spectrum_among(const std::vector<NamedArray>& arrays, size_t rank) {
  for (const auto& [name, spec] : arrays) {
    const SpectrumLayout& own = spec.metadata.spectrum;
    if (own == SpectrumLayout() || spec.rank() > rank) continue;
    const size_t added = rank - spec.rank();
    return {own.real_length, own.real_axis + added, own.shifted_axes << added};
  }
  return {};
}

}  // namespace gpukit::expr
