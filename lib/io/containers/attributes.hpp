// The attributes of an array in HDF5, netCDF or Zarr, and the conventions that give them meaning.
#pragma once

#include <nlohmann/json.hpp>

#include "lib/io/codecs.hpp"
#include "lib/io/headers.hpp"

namespace gpukit::io {

using Attributes = nlohmann::json;

struct AttributeHeader final : FileHeader {
  Attributes attributes;
};

// Gives the array its letters and spacings, and returns the header for attach_header(). `axis_names` may be empty.
std::shared_ptr<AttributeHeader> read_attributes(const Attributes& attributes,
                                                 const std::vector<std::string>& axis_names, Spec& stored);

// netCDF's scale_factor, add_offset, _FillValue, missing_value and valid range. _Unsigned changes the stored type.
Calibration calibration_in(const Attributes& attributes, Spec& stored, const Reading& reading);

// The input's attributes that still hold, and the mark of its missing values. With `with_spacings`, those too.
Attributes attributes_for(const Spec& spec, const Packing& packing, bool with_spacings);

// The members of an object, for a report.
Facts facts_of(const Attributes& object);

// A member of an object; null if there is none.
const Attributes& member_of(const Attributes& object, const std::string& name);

}  // namespace gpukit::io
