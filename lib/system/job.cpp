#include "lib/system/job.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "lib/core/text.hpp"

namespace gpukit {
namespace {

std::string in_folder(const std::string& folder, const std::string& path) {
  return folder.empty() || path.empty() || path.starts_with('/') ? path : folder + "/" + path;
}

std::optional<int> descriptor_of(std::string_view path) {
  constexpr std::array<std::string_view, 3> kStandard{"/dev/stdin", "/dev/stdout", "/dev/stderr"};
  for (int number = 0; number < 3; ++number) {
    if (path == kStandard.at(number)) return number;
  }
  for (const std::string_view prefix : {"/dev/fd/", "/proc/self/fd/"}) {
    if (const auto number = path.starts_with(prefix) ? to_index(path.substr(prefix.size())) : std::nullopt)
      return static_cast<int>(*number);
  }
  return std::nullopt;
}

void remove_quietly(const std::string& path) {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

}  // namespace

std::map<std::string, std::string> read_environment() {
  std::map<std::string, std::string> environment;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (const size_t equals = text.find('='); equals != std::string_view::npos)
      environment.emplace(text.substr(0, equals), text.substr(equals + 1));
  }
  return environment;
}

void Temporaries::forget(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  paths_.erase(path);
}

void Temporaries::discard(const std::string& path) {
  const std::scoped_lock lock(mutex_);
  if (paths_.erase(path) != 0) remove_quietly(path);
}

void Temporaries::discard_all() {
  const std::scoped_lock lock(mutex_);
  closed_ = true;
  for (const std::string& path : paths_) remove_quietly(path);
  paths_.clear();
}

std::string Job::follow(const std::string& path) const {
  constexpr int kMostLinks = 40;
  std::filesystem::path end = in_folder(folder, path);
  for (int links = 0; links < kMostLinks && !descriptor_of(end.native()); ++links) {
    std::error_code not_a_link;
    const std::filesystem::path next = std::filesystem::read_symlink(end, not_a_link);
    if (not_a_link) break;
    end = end.parent_path() / next;
  }
  return end;
}

std::optional<int> Job::descriptor_named(const std::string& path) const { return descriptor_of(follow(path)); }

std::optional<int> Job::stream_named(const std::string& path) const {
  const std::optional<int> number = path == "-" ? STDOUT_FILENO : descriptor_named(path);
  if (number == STDOUT_FILENO) return output;
  return number == STDERR_FILENO ? std::optional(errors) : std::nullopt;
}

std::string Job::locate(const std::string& path) const {
  const std::optional<int> number = caller != 0 ? descriptor_named(path) : std::nullopt;
  return number ? fmt::format("/proc/{}/fd/{}", caller, *number) : in_folder(folder, path);
}

std::string Job::setting(const std::string& name) const {
  const auto found = environment.find(name);
  return found == environment.end() ? "" : found->second;
}

}  // namespace gpukit
