// The limits that a container or a batch system puts on a process. Neither its affinity nor sysinfo shows them.
#pragma once

#include <cstdint>
#include <filesystem>

namespace gpukit {

struct GroupLimits {
  std::int64_t cores = INT32_MAX;  // the share of CPU time, rounded up
  std::int64_t memory_bytes = INT64_MAX;
};

// The tightest limits of the groups that `membership` lists and of all groups above them, in cgroup v1 or v2.
// `membership` has the form of /proc/self/cgroup, and `mounts` that of /sys/fs/cgroup.
GroupLimits read_group_limits(const std::filesystem::path& membership, const std::filesystem::path& mounts);

// This process's, read once.
const GroupLimits& group_limits();

}  // namespace gpukit
