#include "lib/engine/runner.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "lib/engine/executor.hpp"
#include "lib/engine/stage_errors.hpp"

namespace gpukit {
namespace {

// Refuses, before any work, a result that its file cannot hold.
void require_accepted(const Plan& plan, Outputs outputs) {
  for (const Output& output : outputs) {
    for (const ValueId value : output.values) {
      const std::optional<Spec>& spec = plan.specs[plan.as_written(value)];
      if (spec && output.sink != nullptr) output.sink->accept(*spec);
    }
  }
}

// A stage enters the report as it begins, so a failure belongs to the last one there.
void run_naming_stages(Executor& executor, Plan& plan, const Graph& graph, const Report& report) {
  try {
    executor.run(plan);
  } catch (...) {
    if (graph.stages.size() == 1 || report.stages.empty()) throw;
    rethrow_from_stage(report.stages.size() - 1, report.stages.back().declaration->name);
  }
}

void commit(Outputs outputs, Report& report) {
  const Phase phase(report.counters, &RunCounters::write, "write");
  for (const auto step : {&Sink::sync, &Sink::commit}) {
    for (const Output& output : outputs) {
      if (output.sink != nullptr) (output.sink->*step)();
    }
  }
  report.written = std::ranges::any_of(outputs, [](const Output& output) { return output.sink != nullptr; });
}

}  // namespace

RuntimeState Runner::state() const {
  return {runtime_.started(settings_.device), runtime_.loaded_libraries(), gpu_failure_,
          runtime_.rates().find(settings_).value_or(CardRates())};
}

// The first time that `auto` turns to a card, it measures it and thinks again. Null if the CPU is then quicker.
Card* Runner::choose_again(Card& card) {
  if (settings_.backend != BackendOption::kAuto || runtime_.rates().find(settings_)) return &card;
  runtime_.rates().find_or_measure(settings_, card);
  plan_->choose(state());
  return plan_->wants_gpu() ? &card : nullptr;
}

Workspace Runner::host(Log& log) const {
  return {workers_, &log, &runtime_.host_memory(), nullptr, nullptr, nullptr, quota_.host_budget()};
}

const Plan& Runner::plan(const Operands& files, Outputs outputs, Log& log) {
  if (!plan_ || !plan_->take_up(files, outputs)) {
    plan_.reset();
    auto plan = std::make_unique<Plan>(graph_, 0, files, outputs, settings_, host(log));
    plan->choose(state());
    plan_ = std::move(plan);
  }
  require_accepted(*plan_, outputs);
  return *plan_;
}

std::shared_ptr<Operand> Runner::run(Operands files, Outputs outputs, Log& log, Report& report) {
  plan(files, outputs, log);
  return run_planned(std::move(files), outputs, log, report);
}

std::shared_ptr<Operand> Runner::run_planned(Operands files, Outputs outputs, Log& log, Report& report) {
  Workspace workspace = host(log);
  const Index peak = plan_->peak_bytes();
  const MemoryQuota::Admission on_host = quota_.admit(nullptr, peak, workers_);
  // What is planned later may need the card too, if the user has asked for one.
  const bool asked = settings_.inputs_on_card || (!plan_->complete() && !allows(settings_.backend, Backend::kCpu));
  std::vector<std::shared_ptr<void>> early_work;
  Card* const card = plan_->wants_gpu() || asked ? start_gpu(files, workspace, report.counters, early_work) : nullptr;
  const MemoryQuota::Admission on_card = card != nullptr ? quota_.admit(card, peak, workers_) : nullptr;
  // The lanes that can run at once share the threads.
  const int running = std::min(quota_.lanes_fitting(nullptr, peak), quota_.lanes_fitting(card, peak));
  workspace.workers = workers_.with_threads(std::max(1, workers_.threads() / running));
  try {
    if (card != nullptr) {
      if (!stream_) stream_ = card->lease_stream();
      workspace.card = card;
      workspace.stream = stream_.get();
      workspace.budget = &quota_.budget(*card);
    }
    Executor executor({graph_, outputs, settings_, workspace, runtime_, quota_, report}, std::move(files));
    run_naming_stages(executor, *plan_, graph_, report);
    for (size_t next = plan_->end; next < graph_.stages.size();) {
      const std::unique_ptr<Plan> rest = plan_rest(next, executor.values(), outputs, workspace);
      run_naming_stages(executor, *rest, graph_, report);
      next = rest->end;
    }
    commit(outputs, report);
    for (size_t i = 0; i < report.stages.size(); ++i) {
      const StageReport& stage = report.stages[i];
      within_stage(i, graph_.stages.size(), stage.declaration->name, [&] {
        if (!stage.shortfall.empty()) throw Error(ErrorKind::kAnswer, stage.shortfall);
      });
    }
    return executor.values()[graph_.stages.back().results[0]];
  } catch (...) {
    // Asking also waits for the work in flight, which must end before the steps give up their memory.
    if (card != nullptr && card->device().poisoned()) runtime_.mark_poisoned();
    plan_.reset();
    throw;
  }
}

std::unique_ptr<Plan> Runner::plan_rest(size_t first, const Operands& values, Outputs outputs,
                                        const Workspace& workspace) const {
  auto rest = std::make_unique<Plan>(graph_, first, values, outputs, settings_, workspace.on_host());
  if (rest->end == first)
    refuse("an option of {} names a result that has no array.", graph_.stages[first].declaration->name);
  RuntimeState now = state();
  if (workspace.card == nullptr) now.gpu_failure = "the chain began on the CPU";
  rest->choose(now);
  if (workspace.card == nullptr && rest->wants_gpu())
    refuse("this chain began on the CPU, and has to stay there. Use --backend gpu.");
  require_accepted(*rest, outputs);
  return rest;
}

// Returns null if `auto` has fallen back to the CPU.
Card* Runner::start_gpu(const Operands& files, const Workspace& host, RunCounters& counters,
                        std::vector<std::shared_ptr<void>>& early_work) {
  const Phase phase(counters, &RunCounters::startup, "startup");
  try {
    if (runtime_.started(settings_.device)) return choose_again(runtime_.card(settings_.device));
    // The card starts on one thread and its libraries open on another, while this one decodes and prefetches.
    auto card = std::async(std::launch::async, [this] { return &runtime_.card(settings_.device); });
    const std::jthread libraries([this] {
      for (const Task& task : plan_->tasks) {
        if (const Variant& variant = task.variant(); variant.on_gpu() && variant.library != Library::kNone)
          runtime_.platform().preload(variant.library);
      }
    });
    const auto starting = [&] { return card.wait_for(std::chrono::seconds(0)) != std::future_status::ready; };
    for (const Task& task : plan_->tasks) {
      for (const ValueId value : task.inputs) {
        if (value >= files.size() || !files[value] || task.inputs.size() > 2 || !starting()) continue;
        const bool whole = plan_->rereads() && task.result && task.result->shape == files[value]->spec().shape;
        if (!plan_->card_decodes(task, *files[value])) files[value]->get_ready(host, starting, counters, whole);
      }
      const auto on_host = [&](size_t input) {
        const ValueId value = task.inputs[input];
        return value < files.size() && files[value]
                   ? files[value]->fetch(task.problem->inputs[input].sparse(), host, counters)
                   : nullptr;
      };
      if (task.variant().on_gpu()) early_work.push_back(task.problem->begin_early(on_host, host.workers));
    }
    return choose_again(*card.get());
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNoGpu) throw;
    gpu_failure_ = error.what();
    plan_->choose(state());
    if (plan_->wants_gpu() || !allows(settings_.backend, Backend::kCpu)) throw;
    // Having no GPU is ordinary. A card that is there and cannot be used, perhaps for want of code, is news.
    if (!settings_.device.empty() || runtime_.found_a_card()) host.log->note("using the CPU: " + gpu_failure_);
    return nullptr;
  }
}

}  // namespace gpukit
