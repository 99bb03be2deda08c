// Launches a user's kernel: once, or in each of the configurations that are tuned.
#include <algorithm>
#include <utility>

#include "lib/arrays/comparison.hpp"
#include "lib/arrays/records.hpp"
#include "lib/ops/kernel/kernel.hpp"
#include "lib/ops/kernel/memory.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit::kernel {
namespace {

// One configuration, ready to launch.
struct Candidate {
  const Built* built = nullptr;
  cuda::Kernel kernel;
  cuda::Geometry geometry;
  std::string title;
  std::string obstacle;  // why it cannot run

  [[nodiscard]] Facts facts(double seconds) const {
    const cuda::Resources resources = kernel.resources();
    return {{"kernel_ms", std::round(seconds * 1e7) / 1e4},
            {"grid", describe_extents(geometry.grid)},
            {"block", describe_extents(geometry.block)},
            {"registers", resources.registers},
            {"shared_bytes", resources.shared_bytes + geometry.shared_bytes},
            {"local_bytes", resources.local_bytes},
            {"occupancy", kernel.occupancy(geometry)}};
  }
};

// Of the first result or, with none, of the first array.
std::optional<Shape> shape_to_cover(const std::vector<Argument>& arguments) {
  auto found = std::ranges::find_if(arguments, &Argument::is_result);
  if (found == arguments.end()) found = std::ranges::find_if(arguments, &Argument::reads_file);
  return found == arguments.end() ? std::nullopt : std::optional(shape_of_elements(found->spec));
}

void prepare(Candidate& candidate, const Task& task, const Configuration& wanted, const Workspace& workspace) {
  const std::string& name = task.source->name();
  candidate.built = &task.source->build(wanted.defines, cuda::architecture_of(*workspace.card));
  require_fit(name, candidate.built->parameters, task.arguments);
  if (candidate.built->prints) cuda::enlarge_print_buffer();
  const cuda::Kernel& kernel = candidate.kernel =
      cuda::Module(candidate.built->image, workspace).kernel(candidate.built->symbol);
  const cuda::Resources resources = kernel.resources();
  if (wanted.shared_bytes > resources.most_shared_bytes)
    refuse("--shared is {} bytes, but this card can give {} at most {}.", wanted.shared_bytes, name,
           resources.most_shared_bytes);
  kernel.allow_shared(wanted.shared_bytes);

  const std::optional<Shape> shape = shape_to_cover(task.arguments);
  const size_t grid_rank = candidate.built->grid_rank;
  const size_t rank = shape ? std::min(grid_rank, shape->size()) : 0;
  const Index needed = !shape        ? 1
                       : wanted.grid ? INT64_MAX
                                     : std::max<Index>(rank > 1 ? (*shape)[rank - 1] : element_count(*shape), 1);
  if (shape && !wanted.grid && rank < grid_rank && grid_rank > 1 && &wanted == task.configurations.data())
    workspace.log->note(fmt::format("{} reads a blockIdx of {} axes, but the grid covers {}. --grid sets it.", name,
                                    grid_rank, gpukit::describe(*shape)));
  const cuda::Extents block =
      wanted.block.value_or(cuda::Extents{std::min(kernel.fullest_block(wanted.shared_bytes), needed), 1, 1});
  candidate.geometry = {wanted.grid ? *wanted.grid
                        : shape     ? grid_covering(*shape, block, grid_rank)
                                    : cuda::Extents{1, 1, 1},
                        block, wanted.shared_bytes};
  if (candidate.geometry.threads() > resources.most_threads)
    refuse("a block of {} is too large: {} can have at most {} threads in one.", describe_extents(block), name,
           resources.most_threads);
}

double launch(const Candidate& candidate, Memory& memory, const Task& task, const Run& run) {
  run.workspace.workers.check_cancelled();
  memory.refresh();
  const std::string name = task.source->name() + (task.tune ? ", with " + candidate.title + "," : "");
  const double seconds =
      candidate.kernel.run(candidate.geometry, memory.launch_arguments(), *run.workspace.stream, name);
  memory.require_guards_intact(name);
  return seconds;
}

// Integers must be equal. Floating values may differ as a sum does with its order: by compare's default tolerance.
bool agree(const Array& expected, const Array& got) {
  if (std::equal(got.data(), got.data() + got.spec.bytes(), expected.data())) return true;
  const auto& record = expected.spec.metadata.origin.record;
  const Index columns = record ? std::ssize(record->fields) : 1;
  for (Index column = 0; column < columns; ++column) {
    const DType dtype = record ? type_of(record->fields[column]).value() : expected.dtype();
    double largest = 0;
    double worst = 0;
    for (Index i = column; i < expected.spec.stored(); i += columns) {
      const Exact value = exact_at(expected, i);
      if (std::isfinite(std::abs(value))) largest = std::max(largest, std::abs(value));
      if (copy_error(precise_at(got, i), precise_at(expected, i)) == 0) continue;
      if (!is_floating(dtype) || !std::isfinite(std::abs(exact_at(got, i) - value))) return false;
      worst = std::max(worst, std::abs(exact_at(got, i) - value));
    }
    if (worst > usual_tolerance(dtype) * largest) return false;
  }
  return true;
}

// The result is that of the first configuration that runs, so that it does not depend on the times.
void tune(const std::vector<Candidate>& candidates, const Task& task, const Run& run) {
  constexpr size_t kRuns = 9;
  constexpr double kLongEnough = 0.3;
  const Candidate* first = nullptr;
  const Candidate* differing = nullptr;
  std::vector<Array> expected;
  Records ranked;
  Records passed_over;
  for (const Candidate& candidate : candidates) {
    if (!candidate.obstacle.empty()) {
      passed_over.list.push_back({{"configuration", candidate.title}, {"reason", candidate.obstacle}});
      continue;
    }
    run.workspace.log->progress("trying " + candidate.title);
    Memory memory(task.arguments, candidate.built->parameters, run);
    launch(candidate, memory, task, run);
    std::vector<Array> results = memory.results();
    const bool same = first == nullptr || std::ranges::equal(expected, results, agree);
    if (!same && differing == nullptr) differing = &candidate;
    if (first == nullptr) {
      first = &candidate;
      expected = std::move(results);
      memory.deliver();
    }
    std::vector<double> times;
    for (const Stopwatch watch; times.empty() || (times.size() < kRuns && watch.seconds() < kLongEnough);)
      times.push_back(launch(candidate, memory, task, run));
    ranked.list.push_back(
        merged(merged({{"configuration", candidate.title}}, candidate.facts(median(times))), {{"agrees", same}}));
  }
  run.workspace.log->progress("");
  std::ranges::stable_sort(ranked.list, {}, [](const Facts& facts) {
    return std::pair(!holds(facts, "agrees"), number_in(facts, "kernel_ms"));
  });
  run.result.facts = ranked.list[0];
  run.result.facts.pop_back();
  run.result.facts.insert(run.result.facts.end(), {{"ranking", ranked}, {"passed_over", passed_over}});
  if (differing != nullptr)
    fail(ErrorKind::kAnswer, "{} gives other results with {} than with {}. --json lists all that agree.",
         task.source->name(), differing->title, first->title);
}

}  // namespace

Step prepare_task(const Task& task, const Workspace& workspace) {
  std::vector<Candidate> candidates;
  bool any_runs = false;
  for (const Configuration& wanted : task.configurations) {
    workspace.workers.check_cancelled();
    Candidate& candidate = candidates.emplace_back();
    if (task.tune)
      candidate.title =
          std::string(trim(fmt::format("{} block={}", wanted.swept, describe_extents(wanted.block.value()))));
    try {
      prepare(candidate, task, wanted, workspace);
      if (!std::exchange(any_runs, true) && !candidate.built->warnings.empty())
        workspace.log->note("the compiler says: " + std::string(split(candidate.built->warnings, "\n")[0]));
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUsage || (!any_runs && &wanted == &task.configurations.back())) throw;
      candidate.obstacle = error.quotation().empty() ? error.what() : split(error.quotation(), "\n")[0];
    }
  }
  if (task.tune) return [&task, candidates](const Run& run) { tune(candidates, task, run); };
  // Under --repeat the step runs again and again, and the first run is the warm-up.
  return [&task, candidate = candidates[0], times = std::vector<double>()](const Run& run) mutable {
    Memory memory(task.arguments, candidate.built->parameters, run);
    if (std::ssize(times) > run.repeat) times.clear();
    times.push_back(launch(candidate, memory, task, run));
    memory.deliver();
    if (std::ssize(times) > run.repeat)
      run.result.facts = candidate.facts(median({times.begin() + (run.repeat > 0 ? 1 : 0), times.end()}));
  };
}

}  // namespace gpukit::kernel
