#include "lib/core/control_group.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <map>

namespace gpukit {
namespace {

GroupLimits limits_among(const std::string& membership, std::map<std::string, std::string> files) {
  const auto root = std::filesystem::path(testing::TempDir()) / ("gpukit-groups-" + std::to_string(getpid()));
  files["membership"] = membership;
  for (const auto& [name, text] : files) {
    std::filesystem::create_directories((root / name).parent_path());
    std::ofstream(root / name) << text << '\n';
  }
  const GroupLimits limits = read_group_limits(root / "membership", root);
  std::filesystem::remove_all(root);
  return limits;
}

TEST(ControlGroup, TakesTheTightestLimitUpTheTree) {
  const GroupLimits limits = limits_among("0::/slurm/job_7/step:0", {{"slurm/memory.max", "9000"},
                                                                     {"slurm/job_7/memory.max", "4000"},
                                                                     {"slurm/job_7/step:0/memory.max", "max"},
                                                                     {"slurm/job_8/memory.max", "10"},
                                                                     {"slurm/cpu.max", "max 100000"},
                                                                     {"slurm/job_7/cpu.max", "800000 100000"},
                                                                     {"slurm/job_7/step:0/cpu.max", "250000 100000"}});
  EXPECT_EQ(limits.memory_bytes, 4000);
  EXPECT_EQ(limits.cores, 3);
}

TEST(ControlGroup, ReadsVersionOneAsAContainerSeesIt) {
  const GroupLimits limits = limits_among("5:cpuset:/\n4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n0::/",
                                          {{"memory/memory.limit_in_bytes", "2147483648"},
                                           {"cpu/cpu.cfs_quota_us", "5000"},
                                           {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.memory_bytes, 2147483648);
  EXPECT_EQ(limits.cores, 1);
}

TEST(ControlGroup, FindsNoLimitWhereThereIsNone) {
  const GroupLimits limits =
      limits_among("1:cpu:/\n0::/user", {{"cpu/cpu.cfs_quota_us", "-1"}, {"cpu/cpu.cfs_period_us", "100000"}});
  EXPECT_EQ(limits.memory_bytes, INT64_MAX);
  EXPECT_EQ(limits.cores, INT32_MAX);
}

}  // namespace
}  // namespace gpukit
