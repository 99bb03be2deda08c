// Files that another file refers to. Its references are not trusted to lead out of its folder.
#pragma once

#include <filesystem>

namespace gpukit::io {

// Whether the path is the folder or lies below it, once dots and symbolic links are followed. Empty is the current
// folder.
inline bool lies_in_folder(const std::filesystem::path& path, const std::filesystem::path& folder) {
  std::error_code unreadable;
  const auto resolved = [&](const std::filesystem::path& given) {
    return (std::filesystem::weakly_canonical(std::filesystem::absolute(given.empty() ? "." : given), unreadable) / "")
        .native();
  };
  const std::string start = resolved(folder);
  return !unreadable && resolved(path).starts_with(start) && !unreadable;
}

}  // namespace gpukit::io
