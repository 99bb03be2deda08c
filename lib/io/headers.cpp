#include "lib/io/headers.hpp"

#include <algorithm>
#include <array>
#include <set>

namespace gpukit::io {
namespace {

// The first name of each unit is OME's.
constexpr std::array<std::pair<std::string_view, std::string_view>, 23> kUnitNames{
    {{"picometer", "pm"}, {"nanometer", "nm"}, {"micrometer", "um"}, {"millimeter", "mm"},  {"centimeter", "cm"},
     {"meter", "m"},      {"kilometer", "km"}, {"nanosecond", "ns"}, {"microsecond", "us"}, {"millisecond", "ms"},
     {"second", "s"},     {"minute", "min"},   {"hour", "h"},        {"micron", "um"},      {"microns", "um"},
     {"µm", "um"},        {"μm", "um"},        {"\\u00B5m", "um"},   {"\xb5m", "um"},       {"µs", "us"},
     {"sec", "s"},        {"msec", "ms"},      {"Å", "angstrom"}}};

}  // namespace

void set_letters(Spec& spec, const std::string& dims) {
  std::string named = dims;
  std::erase(named, kUnnamedAxis);
  if (dims.size() != spec.rank() || std::set(named.begin(), named.end()).size() < named.size()) return;
  if (named == dims || Metadata{.dims = dims}.stack()) spec.metadata.dims = dims;
  spec.metadata.bands = true;
}

char letter_for(std::string_view axis_name) {
  static const Choices<char> kLetters{
      {"t", 'T'}, {"time", 'T'}, {"c", 'C'},        {"channel", 'C'}, {"band", 'C'}, {"z", 'Z'},        {"depth", 'Z'},
      {"y", 'Y'}, {"lat", 'Y'},  {"latitude", 'Y'}, {"x", 'X'},       {"lon", 'X'},  {"longitude", 'X'}};
  const auto found = std::ranges::find(kLetters, lower_case(axis_name), &Choices<char>::value_type::first);
  return found != kLetters.end() ? found->second : kUnnamedAxis;
}

std::string letters_of(const Spec& spec) {
  const size_t rank = spec.rank();
  if (!spec.metadata.dims.empty()) return spec.metadata.dims;
  if (spec.metadata.geometry.has_spacing() && (rank == 2 || rank == 3)) return std::string("ZYX").substr(3 - rank);
  return std::string(rank, kUnnamedAxis);  // NOLINT(modernize-return-braced-init-list): braces would make two letters
}

std::string short_unit(std::string_view name) {
  const auto* const found = std::ranges::find(kUnitNames, name, &decltype(kUnitNames)::value_type::first);
  return printable(found != kUnitNames.end() ? found->second : name);
}

std::string long_unit(const std::string& unit) {
  const std::string plain = short_unit(unit);
  const auto* const found = std::ranges::find(kUnitNames, plain, &decltype(kUnitNames)::value_type::second);
  return found != kUnitNames.end() && plain != "angstrom" ? std::string(found->first) : plain;
}

AxisScale in_unit(const AxisScale& scale, const std::string& unit) {
  const double ratio = unit_ratio(scale.unit, unit);
  return std::isnan(ratio) ? AxisScale() : AxisScale{scale.spacing * ratio, scale.origin * ratio, unit};
}

std::vector<std::string> channel_names(const Spec& spec, size_t axis) {
  const Placement& placement = spec.metadata.geometry.placement;
  if (!placement.header || placement.header->channel_names.empty() || axis >= placement.steps.size()) return {};
  const std::vector<std::string>& all = placement.header->channel_names;
  const size_t source = placement.header->channel_axis;
  std::vector<std::string> names;
  for (Index i = 0; i < spec.shape[axis] && placement.runs_along(axis, source); ++i) {
    const double at = placement.first[source] + placement.steps[axis][source] * static_cast<double>(i);
    if (at != std::rint(at) || at < 0 || at >= static_cast<double>(all.size())) return {};
    names.push_back(all[static_cast<size_t>(at)]);
  }
  return names;
}

void note_lost_geometry(const Spec& spec, std::string_view coordinates_title, bool keeps_spacing,
                        const std::string& file_name, std::string_view format, Log& log) {
  const Geometry& geometry = spec.metadata.geometry;
  std::vector<std::string> lost;
  if (geometry.has_spacing() && !keeps_spacing) lost.emplace_back("the spacing");
  if (const auto& header = geometry.placement.header;
      header && !header->coordinates_title.empty() && header->coordinates_title != coordinates_title)
    lost.emplace_back(header->coordinates_title);
  if (!lost.empty()) log.note(fmt::format("{}: {} has no place for {}.", file_name, format, join(lost, " or ")));
}

void note_lost_coordinates(const Beginning& beginning) {
  beginning.note(fmt::format("{} does not hold for this result, and was left out.",
                             beginning.spec.metadata.geometry.placement.header->coordinates_title));
}

}  // namespace gpukit::io
