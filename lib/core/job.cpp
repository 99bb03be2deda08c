#include "lib/core/job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>

namespace gpukit {

void Temporaries::forget(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  paths_.erase(path);
}

void Temporaries::discard(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (paths_.erase(path) != 0) unlink(path.c_str());
}

void Temporaries::discard_all() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  for (const std::string& path : paths_) unlink(path.c_str());
  paths_.clear();
}

std::string Job::locate(const std::string& path) const {
  if (caller != 0) {
    constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kOwnFiles{{
        {"/dev/fd/", "fd/"},
        {"/proc/self/", ""},
        {"/dev/stdin", "fd/0"},
        {"/dev/stdout", "fd/1"},
        {"/dev/stderr", "fd/2"},
    }};
    for (const auto& [prefix, meaning] : kOwnFiles) {
      if (path.starts_with(prefix)) return fmt::format("/proc/{}/{}{}", caller, meaning, path.substr(prefix.size()));
    }
  }
  return folder.empty() || path.empty() || path.starts_with('/') ? path : folder + "/" + path;
}

std::string Job::setting(const std::string& name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

}  // namespace gpukit
