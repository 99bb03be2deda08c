#include "cmd/batch/shard.hpp"

#include <array>
#include <filesystem>

namespace gpukit::batch {
namespace {

struct Launcher {
  const char* rank;
  const char* size;
  const char* local_rank;
};

// MPI comes first: its launchers start their daemons through srun, whose variables the ranks then inherit.
// SLURM_NTASKS will not do for srun, since a batch script has it too, while only one copy of the script runs.
constexpr std::array<Launcher, 4> kLaunchers{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
}};

std::optional<Index> number(const Job& job, const char* name) {
  const std::string text = job.setting(name);
  if (text.empty()) return std::nullopt;
  const Index value = to_index(text).value_or(-1);
  if (value < 0 || value > INT32_MAX) refuse("{} is '{}', which is not a count", name, text);
  return value;
}

Shard launcher_shard(const Job& job) {
  for (const Launcher& launcher : kLaunchers) {
    const auto rank = number(job, launcher.rank);
    const auto size = number(job, launcher.size);
    if (!rank || !size) continue;
    if (*rank >= *size) refuse("{} is {}, but {} is {}", launcher.rank, *rank, launcher.size, *size);
    const auto local_rank = number(job, launcher.local_rank);
    return {*rank, *size, local_rank ? local_rank : number(job, "SLURM_LOCALID")};
  }
  return {};
}

Shard array_shard(const Job& job) {
  const auto id = number(job, "SLURM_ARRAY_TASK_ID");
  if (!id) return {};
  const Index first = number(job, "SLURM_ARRAY_TASK_MIN").value_or(0);
  const Index last = number(job, "SLURM_ARRAY_TASK_MAX").value_or(-1);
  const Index step = std::max<Index>(1, number(job, "SLURM_ARRAY_TASK_STEP").value_or(1));
  const Index count = number(job, "SLURM_ARRAY_TASK_COUNT").value_or(last < 0 ? 0 : (last - first) / step + 1);
  const Index index = (*id - first) / step;
  if (*id < first || index >= count || (*id - first) % step != 0 || (last >= 0 && first + (count - 1) * step != last)) {
    refuse("the job array's ids are not an even range, so no task can know its share. Use --array=0-N, or --shard I/N");
  }
  return {index, count};
}

}  // namespace

std::string Shard::own_file(std::string path) const {
  constexpr std::string_view kMark = "{shard}";
  if (path.find(kMark) != std::string::npos) {
    for (size_t at = path.find(kMark); at != std::string::npos; at = path.find(kMark))
      path.replace(at, kMark.size(), std::to_string(index));
    return path;
  }
  if (!automatic || count == 1 || path.empty() || path == "-" || path.starts_with("/dev/")) return path;
  return path.insert(path.size() - std::filesystem::path(path).extension().native().size(), fmt::format(".{}", index));
}

Shard parse_shard(const std::string& text, const Job& job) {
  if (text == "auto") {
    // Each task of an array may start several ranks.
    const Shard task = array_shard(job);
    const Shard rank = launcher_shard(job);
    return {task.index * rank.count + rank.index, task.count * rank.count, rank.local_rank, true};
  }
  const std::vector<Index> parts = parse_indices(text, "/", 0);
  if (parts.size() != 2 || parts[0] >= parts[1]) refuse("'{}' is not auto or I/N, with I from 0 to N - 1", text);
  return {parts[0], parts[1]};
}

}  // namespace gpukit::batch
