#pragma once

#include <optional>

#include "lib/core/endpoints.hpp"

namespace gpukit::io {

// What --raw says of a headerless file.
struct RawLayout {
  Spec spec;
  Index offset = 0;
};

RawLayout parse_raw_layout(const std::string& text);

// Recognises a file by its content, and reads as much as its Spec takes. `raw` applies if it is not .npy.
std::unique_ptr<Source> open_source(const std::string& path, const std::optional<RawLayout>& raw, const Job& job,
                                    Log& log);

}  // namespace gpukit::io
