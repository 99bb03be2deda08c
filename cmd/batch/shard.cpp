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

// The variables by which a scheduler describes a task's place in a job array.
struct JobArray {
  const char* id;
  const char* first;
  const char* last;
  const char* step;
  const char* count;
};

// MPI comes first: its launchers start their daemons through srun, whose variables the ranks then inherit.
// SLURM_NTASKS will not do for srun, since a batch script has it too, while only one copy of the script runs.
constexpr std::array<Launcher, 6> kLaunchers{{
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"},
    {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", "MV2_COMM_WORLD_LOCAL_RANK"},
    {"PALS_RANKID", "PMI_SIZE", "PALS_LOCAL_RANKID"},
    {"FLUX_TASK_RANK", "FLUX_JOB_SIZE", "FLUX_TASK_LOCAL_ID"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
}};

constexpr std::array<JobArray, 2> kJobArrays{{
    {"SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_MIN", "SLURM_ARRAY_TASK_MAX", "SLURM_ARRAY_TASK_STEP",
     "SLURM_ARRAY_TASK_COUNT"},
    {"SGE_TASK_ID", "SGE_TASK_FIRST", "SGE_TASK_LAST", "SGE_TASK_STEPSIZE", ""},
}};

std::optional<Index> number(const Job& job, const char* name) {
  const std::string text = job.setting(name);
  if (text.empty() || text == "undefined") return std::nullopt;  // Grid Engine's word outside an array
  const Index value = to_index(text).value_or(-1);
  if (value < 0 || value > INT32_MAX) refuse("{} is '{}', which is not a count", name, text);
  return value;
}

[[noreturn]] void refuse_unknown_count(const char* variable) {
  refuse("{} shows that this is one of several tasks, but nothing says how many. Use --shard I/N, with I from 0",
         variable);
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
  if (number(job, "PALS_RANKID")) refuse_unknown_count("PALS_RANKID");
  return {};
}

Shard place_in_array(const Job& job, const JobArray& array, Index id) {
  const Index first = number(job, array.first).value_or(0);
  const auto last = number(job, array.last);
  const Index step = std::max<Index>(1, number(job, array.step).value_or(1));
  const auto stated = number(job, array.count);
  if (!last && !stated) refuse_unknown_count(array.id);
  const Index count = last ? (*last - first) / step + 1 : stated.value_or(0);
  const Index index = (id - first) / step;
  if (id < first || index >= count || (id - first) % step != 0 || stated.value_or(count) != count) {
    refuse("the job array's ids are not an even range, so no task can know its share. Use --array=0-N, or --shard I/N");
  }
  return {index, count};
}

Shard array_shard(const Job& job) {
  for (const JobArray& array : kJobArrays) {
    if (const auto id = number(job, array.id)) return place_in_array(job, array, *id);
  }
  // PBS, Torque and LSF do not say where an array's ids begin. LSF gives a job outside any array the index 0.
  for (const char* const id : {"PBS_ARRAY_INDEX", "PBS_ARRAYID"}) {
    if (number(job, id)) refuse_unknown_count(id);
  }
  if (number(job, "LSB_JOBINDEX").value_or(0) > 0) refuse_unknown_count("LSB_JOBINDEX");
  return {};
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
