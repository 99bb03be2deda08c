#pragma once

#include "lib/engine/memory_quota.hpp"
#include "lib/engine/plan.hpp"
#include "lib/engine/runtime.hpp"

namespace gpukit {

// Runs a graph, on one set of inputs after another. A single command has one Runner, and a batch one for each lane.
// The stream, the plan and its steps are kept for as long as the inputs keep their shapes.
class Runner {
 public:
  Runner(Runtime& runtime, const Graph& graph, Settings settings, MemoryQuota& quota, const Workers& workers)
      : runtime_(runtime), graph_(graph), settings_(std::move(settings)), quota_(quota), workers_(workers) {}

  // `files` has an operand for each value that no stage makes. The sinks are committed once all are written.
  // Returns the last stage's main result, unless its tiles went straight to a sink.
  std::shared_ptr<Operand> run(Operands files, Outputs outputs, Log& log, Report& report);

  // The same in two steps, for a caller that wants to see the plan. Both take the same operands and outputs.
  const Plan& plan(const Operands& files, Outputs outputs, Log& log);
  std::shared_ptr<Operand> run_planned(Operands files, Outputs outputs, Log& log, Report& report);

 private:
  [[nodiscard]] Workspace host(Log& log) const;
  [[nodiscard]] RuntimeState state() const;
  Card* choose_again(Card& card);
  Card* start_gpu(const Operands& files, const Workspace& host, RunCounters& counters,
                  std::vector<std::shared_ptr<void>>& early_work);
  [[nodiscard]] std::unique_ptr<Plan> plan_rest(size_t first, const Operands& values, Outputs outputs,
                                                const Workspace& workspace) const;

  Runtime& runtime_;
  const Graph& graph_;
  Settings settings_;
  MemoryQuota& quota_;
  Workers workers_;
  std::string gpu_failure_;
  ObjectPool<Stream>::Lease stream_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace gpukit
