// Results that are slow to make, kept between runs in a folder that only this user can write to.
// It never fails: what cannot be read, or is damaged, is a miss, and what cannot be written is not kept.
#pragma once

#include <optional>
#include <string>

namespace gpukit {

class DiskCache {
 public:
  static constexpr size_t kMostEntries = 1000;  // past that, the older half goes

  // With an empty folder it keeps nothing.
  explicit DiskCache(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::optional<std::string> find(const std::string& key) const;
  void store(const std::string& key, const std::string& value) const;

 private:
  [[nodiscard]] bool is_private() const;
  [[nodiscard]] std::string path_of(const std::string& key) const;
  void prune() const;

  std::string folder_;
};

}  // namespace gpukit
