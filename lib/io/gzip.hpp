#pragma once

#include <string>
#include <string_view>

namespace gpukit::io {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

inline bool asks_for_gzip(std::string_view name) { return name.ends_with(".gz") || name.ends_with(".GZ"); }

// All members of the file. `name` is for messages.
std::string gunzip(std::string_view bytes, const std::string& name);

// One member, of less than 4 GiB. Members that follow each other make a valid file.
std::string gzip(std::string_view bytes);

}  // namespace gpukit::io
