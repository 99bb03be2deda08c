#include "lib/core/control_group.hpp"

#include <algorithm>
#include <fstream>
#include <string>

namespace gpukit {
namespace {

namespace fs = std::filesystem;

// Where there is no limit, the files read "max" (v2) or -1 (v1), or do not exist.
void apply_memory_limit(const fs::path& file, GroupLimits& limits) {
  if (std::int64_t bytes = 0; std::ifstream(file) >> bytes && bytes > 0)
    limits.memory_bytes = std::min(limits.memory_bytes, bytes);
}

// A group may run for `quota` microseconds, summed over all cores, in each `period`.
void apply_cpu_limit(std::istream& quota_file, std::istream& period_file, GroupLimits& limits) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (quota_file >> quota && quota > 0 && period_file >> period && period > 0)
    limits.cores = std::min(limits.cores, (quota + period - 1) / period);
}

}  // namespace

GroupLimits read_group_limits(const fs::path& membership, const fs::path& mounts) {
  GroupLimits limits;
  std::ifstream lines(membership);
  // A line is "number:controllers:path". v2 names no controllers.
  for (std::string number, controllers, path;
       std::getline(lines, number, ':') && std::getline(lines, controllers, ':') && std::getline(lines, path);) {
    const auto controls = [&](const std::string& name) {
      return ("," + controllers + ",").find("," + name + ",") != std::string::npos;
    };
    // A container may see its own group at the top of the mount, under a path that does not exist there.
    for (fs::path group = fs::path(path).relative_path();; group = group.parent_path()) {
      if (controllers.empty()) {
        apply_memory_limit(mounts / group / "memory.max", limits);
        std::ifstream both(mounts / group / "cpu.max");
        apply_cpu_limit(both, both, limits);
      }
      if (controls("memory")) apply_memory_limit(mounts / "memory" / group / "memory.limit_in_bytes", limits);
      if (controls("cpu")) {
        std::ifstream quota(mounts / "cpu" / group / "cpu.cfs_quota_us");
        std::ifstream period(mounts / "cpu" / group / "cpu.cfs_period_us");
        apply_cpu_limit(quota, period, limits);
      }
      if (group.empty()) break;
    }
  }
  return limits;
}

const GroupLimits& group_limits() {
  static const GroupLimits kLimits = read_group_limits("/proc/self/cgroup", "/sys/fs/cgroup");
  return kLimits;
}

}  // namespace gpukit
