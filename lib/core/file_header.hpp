// What a file says besides its values.
#pragma once

#include <optional>

#include "lib/core/facts.hpp"

namespace gpukit {

// A format derives from this to keep what its own writer needs.
struct FileHeader {
  virtual ~FileHeader() = default;

  Facts entries;  // keywords or attributes

  // Coordinates that only the header's own format can hold. Both are empty if it has none.
  std::string_view coordinates_title;  // such as "the WCS"
  std::string coordinates;             // equal for two files whose elements lie in the same places

  std::vector<std::string> channel_names;
  size_t channel_axis = 0;
};

// What a file of several arrays holds.
struct Contents {
  Records members;
  bool one_is_read = true;  // otherwise the array is only a stand-in
};

}  // namespace gpukit
