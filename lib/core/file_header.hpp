// What a file says besides its values.
#pragma once

#include <optional>

#include "lib/core/facts.hpp"

namespace gpukit {

// A format derives from this to keep what its own writer needs.
struct FileHeader {
  virtual ~FileHeader() = default;

  Facts entries;  // keywords or attributes

  // Coordinates that only the header's own format can hold. Without a title, no note tells of their loss.
  std::string_view coordinates_title;  // such as "the WCS"
  std::string coordinates;             // equal for two files whose elements lie in the same places

  std::vector<std::string> channel_names;
  size_t channel_axis = 0;

  // The unit of the values, as FITS and netCDF state it. Empty if there is none.
  [[nodiscard]] std::string value_unit() const {
    for (const char* key : {"BUNIT", "units"}) {
      if (const Fact unit = find_fact(entries, key); std::holds_alternative<std::string>(unit))
        return std::get<std::string>(unit);
    }
    return {};
  }
};

// What a file of several arrays holds.
struct Contents {
  Records members;
  bool one_is_read = true;  // otherwise the array is only a stand-in
};

}  // namespace gpukit
