#include "lib/io/containers/attributes.hpp"

#include <algorithm>

namespace gpukit::io {
namespace {

// gpukit's own attributes, each a list with an entry for each axis.
constexpr const char* kSpacingsKey = "axis_spacing";
constexpr const char* kOriginsKey = "axis_origin";
constexpr const char* kUnitsKey = "axis_units";

// What ilastik and Fiji read: the spacings of Z, Y and X.
constexpr const char* kElementSizeKey = "element_size_um";

// These describe the stored numbers or tie the array to others in its file, so no result inherits them.
bool is_about_storage(const std::string& name) {
  constexpr std::array kNames{"scale_factor",        "add_offset",   "missing_value", "valid_min",      "valid_max",
                              "valid_range",         "actual_range", "coordinates",   "grid_mapping",   "bounds",
                              "ancillary_variables", "CLASS",        "NAME",          "REFERENCE_LIST", kSpacingsKey,
                              kOriginsKey,           kUnitsKey,      kElementSizeKey};
  return name.starts_with('_') || name.starts_with("DIMENSION_") || std::ranges::count(kNames, name) > 0;
}

Fact fact_of(const Attributes& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer() && (!value.is_number_unsigned() || value.get<std::uint64_t>() <= INT64_MAX))
    return value.get<Index>();
  if (value.is_number()) return value.get<double>();
  if (value.is_string()) return value.get<std::string>();
  FactMap map;
  FactList list;
  for (auto item = value.begin(); value.is_structured() && item != value.end(); ++item)
    (value.is_object() ? map.entries.emplace_back(item.key(), Fact()).second : list.items.emplace_back()) =
        fact_of(*item);
  return value.is_object() ? Fact(map) : value.is_array() ? Fact(list) : Fact();
}

// An attribute may be one number, a list, or text where a number belongs.
std::vector<double> numbers_in(const Attributes& value) {
  std::vector<double> numbers;
  for (const Attributes& item : value) {
    const auto number = item.is_number()   ? item.get<double>()
                        : item.is_string() ? to_real(trim(item.get<std::string>()))
                                           : std::nullopt;
    if (number) numbers.push_back(*number);
  }
  return numbers;
}

std::optional<double> first_number(const Attributes& attributes, const std::string& name) {
  const std::vector<double> numbers = numbers_in(member_of(attributes, name));
  return numbers.empty() ? std::nullopt : std::optional(numbers[0]);
}

void read_spacings(const Attributes& attributes, Spec& stored) {
  const size_t rank = stored.rank();
  std::vector<AxisScale>& scales = stored.metadata.geometry.scales;
  const auto finite = [&](const char* name) {
    std::vector<double> numbers = numbers_in(member_of(attributes, name));
    return std::ranges::all_of(numbers, [](double value) { return std::isfinite(value); }) ? numbers
                                                                                           : std::vector<double>();
  };
  if (const std::vector<double> spacings = finite(kSpacingsKey); spacings.size() == rank) {
    std::vector<double> origins = finite(kOriginsKey);
    origins.resize(rank);
    const Attributes& units = member_of(attributes, kUnitsKey);
    for (size_t axis = 0; axis < rank; ++axis) {
      const Attributes& unit = units.is_array() && units.size() == rank ? units[axis] : units;
      scales.push_back({spacings[axis], origins[axis], unit.is_string() ? short_unit(unit.get<std::string>()) : ""});
    }
  } else if (const std::vector<double> sizes = finite(kElementSizeKey); sizes.size() == 3) {
    if (stored.metadata.dims.empty() && (rank == 2 || rank == 3))
      set_letters(stored, std::string("ZYX").substr(3 - rank));
    for (const char letter : stored.metadata.dims) {
      const size_t at = std::string_view("ZYX").find(letter);
      scales.push_back(at < 3 ? AxisScale{sizes[at], 0, "um"} : AxisScale());
    }
  }
}

void write_spacings(const Spec& spec, Attributes& attributes) {
  const std::string letters = letters_of(spec);
  std::vector<double> sizes;
  for (size_t axis = 0; axis < spec.rank(); ++axis) {
    const AxisScale scale = spec.metadata.geometry.scale(axis);
    attributes[kSpacingsKey].push_back(scale.spacing);
    attributes[kOriginsKey].push_back(scale.origin);
    attributes[kUnitsKey].push_back(scale.unit);
    const double size = std::abs(in_unit(scale, "um").spacing);
    if (sizes.size() < 3 && letters[axis] == "ZYX"[sizes.size()] && size > 0) sizes.push_back(size);
  }
  if (sizes.size() == 3) attributes[kElementSizeKey] = sizes;
}

}  // namespace

Facts facts_of(const Attributes& object) { return std::get<FactMap>(fact_of(object)).entries; }

const Attributes& member_of(const Attributes& object, const std::string& name) {
  static const Attributes kNothing;
  const auto found = object.find(name);
  return found != object.end() ? *found : kNothing;
}

std::shared_ptr<AttributeHeader> read_attributes(const Attributes& attributes,
                                                 const std::vector<std::string>& axis_names, Spec& stored) {
  std::string letters;
  for (const std::string& name : axis_names) letters += letter_for(name);
  if (!letters.empty()) set_letters(stored, letters);
  read_spacings(attributes, stored);
  const auto header = std::make_shared<AttributeHeader>();
  header->attributes = attributes.is_object() ? attributes : Attributes::object();
  header->entries = facts_of(header->attributes);
  return header;
}

Calibration calibration_in(const Attributes& attributes, Spec& stored, const Reading& reading) {
  const Attributes& sign = member_of(attributes, "_Unsigned");
  const bool loses_sign = sign.is_string() && lower_case(sign.get<std::string>()) == "true" &&
                          kind_of(stored.dtype) == 'i' && !reading.settings.stored;
  if (loses_sign) stored.dtype = find_dtype('u', size_of(stored.dtype)).value();
  const double range = std::ldexp(1, static_cast<int>(8 * size_of(stored.dtype)));
  const double scale = first_number(attributes, "scale_factor").value_or(1);
  const double offset = first_number(attributes, "add_offset").value_or(0);
  Calibration calibration;
  calibration.set_scaling(scale, offset);
  const auto stored_numbers = [&](const std::string& name) {
    std::vector<double> numbers = numbers_in(member_of(attributes, name));
    for (double& number : numbers) number += loses_sign && number < 0 ? range : 0;
    return numbers;
  };
  for (const char* const name : {"_FillValue", "missing_value"}) {
    for (const double marker : stored_numbers(name)) {
      if (is_floating(stored.dtype) || marker == std::rint(marker)) calibration.missing.push_back(marker);
    }
  }
  // Limits that are floats beside packed integers are in the units of the unpacked values. One in text is ignored,
  // as netCDF's own library does it.
  const auto set_limit = [&](const std::string& name, size_t position, bool upper) {
    const std::vector<double> numbers = stored_numbers(name);
    if (numbers.size() <= position || std::isnan(numbers[position]) || member_of(attributes, name).is_string()) return;
    const bool unpacked = !calibration.polynomials.empty() && !is_floating(stored.dtype) &&
                          member_of(attributes, name).front().is_number_float();
    (upper != (unpacked && scale < 0) ? calibration.highest : calibration.lowest) =
        unpacked ? std::rint((numbers_in(member_of(attributes, name))[position] - offset) / scale) : numbers[position];
  };
  set_limit("valid_min", 0, false);
  set_limit("valid_max", 0, true);
  set_limit("valid_range", 0, false);
  set_limit("valid_range", 1, true);
  return calibration;
}

// A list of numbers may well be a size or a place, so it holds only while the array has not been moved.
Attributes attributes_for(const Spec& spec, const Packing& packing, bool with_spacings) {
  Attributes attributes = Attributes::object();
  if (const auto* const header = header_of<AttributeHeader>(spec)) {
    const bool moved = !spec.metadata.geometry.placement.is_unmoved();
    for (const auto& [name, value] : header->attributes.items()) {
      const bool of_values = name == "units" || name == "standard_name";
      const bool of_place = value.is_object() || (value.is_array() && !numbers_in(value).empty());
      if (!is_about_storage(name) && !(of_values && spec.metadata.computed) && !(of_place && moved))
        attributes[name] = value;
    }
  }
  if (packing.gap) attributes["_FillValue"] = convert<Index>(*packing.gap);
  if (with_spacings && spec.metadata.geometry.has_spacing()) write_spacings(spec, attributes);
  return attributes;
}

}  // namespace gpukit::io
