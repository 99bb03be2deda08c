#pragma once

#include "lib/engine/allowance.hpp"
#include "lib/engine/plan.hpp"
#include "lib/engine/runtime.hpp"

namespace gpukit {

// Runs a chain, on one set of inputs after another. A single command has one Runner, and a batch one for each lane.
// The stream, the plan and its steps are kept for as long as the inputs keep their shapes.
class Runner {
 public:
  Runner(Runtime& runtime, const Chain& chain, Settings settings, Allowance& allowance, const Workers& workers)
      : runtime_(runtime), chain_(chain), settings_(std::move(settings)), allowance_(allowance), workers_(workers) {}

  // Writes and commits the result if there is a sink, and otherwise returns it.
  std::shared_ptr<Operand> run(Operands operands, Sink* sink, Log& log, Report& report);

 private:
  [[nodiscard]] Circumstances circumstances() const;
  Card* start_gpu(const Operands& operands, const Workspace& host, Tally& tally);
  std::shared_ptr<Operand> run_stages(Plan& plan, Operands& operands, Sink* sink, const Workspace& workspace,
                                      Report& report);

  Runtime& runtime_;
  const Chain& chain_;
  Settings settings_;
  Allowance& allowance_;
  Workers workers_;
  std::string gpu_failure_;
  Shelf<Stream>::Lease stream_;
  std::unique_ptr<Plan> plan_;
};

}  // namespace gpukit
