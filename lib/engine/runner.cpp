#include "lib/engine/runner.hpp"

#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "lib/engine/stage_run.hpp"
#include "lib/engine/transfer.hpp"

namespace gpukit {
namespace {

Fact scalar_of(const Array& array) {
  const Complex<double> value = array.at(0);
  if (is_complex(array.dtype())) return std::vector{value.re, value.im};
  if (array.dtype() == DType::kBool) return value.re != 0;
  if (array.dtype() == DType::kInt64) return Index{*array.data<std::int64_t>()};
  return is_floating(array.dtype()) || value.re >= 0x1p53 ? Fact(value.re) : Fact(static_cast<Index>(value.re));
}

// An array on the card streams into a sink that takes bytes, or is encoded there. Everything else is written from the
// host.
void deliver(Operand& result, Sink& sink, const Settings& settings, const Workspace& workspace, Report& report) {
  const Spec& spec = result.spec();
  Tally& tally = report.tally;
  if (result.card() != nullptr && spec.stored() > 0) {
    if (const Sink::Opened opened = sink.open(spec); opened.writer)
      return download(*result.fetch(false, workspace, tally), opened, workspace.workers, tally);
    const Phase phase(tally, &Tally::write, "write");
    const bool allowed = sink.needs().jpeg ? settings.wants_nvjpeg() : settings.codec != CodecWish::kCpu;
    if (const auto written =
            allowed ? sink.write_on_card(*result.fetch(false, workspace, tally), workspace) : std::nullopt) {
      report.output = written->spec;
      tally.clipped += written->clipped;
      ++tally.encoded;
      return;
    }
  }
  const SharedArray array = result.fetch(spec.sparse(), workspace.on_host(), tally);
  const Phase phase(tally, &Tally::write, "write");
  const Sink::Written written = sink.write(*array, workspace.on_host());
  report.output = written.spec;
  tally.clipped += written.clipped;
}

void require_no_shortfall(const Report& report) {
  for (const StageReport& stage : report.stages) {
    if (!stage.shortfall.empty()) throw Error(ErrorKind::kAnswer, stage.shortfall);
  }
}

void accept(const Plan& plan, const Sink* sink) {
  if (const auto& result = plan.stages.back().result; result && sink != nullptr && plan.complete())
    sink->accept(*result);
}

}  // namespace

Circumstances Runner::circumstances() const {
  return {runtime_.started(settings_.device), runtime_.loaded_libraries(), gpu_failure_};
}

std::shared_ptr<Operand> Runner::run(Operands operands, Sink* sink, Log& log, Report& report) {
  const Sink::Needs needs = sink != nullptr ? sink->needs() : Sink::Needs();
  if (!plan_ || !plan_->fits(operands, needs)) {
    plan_.reset();
    auto plan = std::make_unique<Plan>(chain_, operands, needs);
    plan->choose(settings_, circumstances());
    plan_ = std::move(plan);
  }
  accept(*plan_, sink);

  Workspace workspace{workers_, &log, &runtime_.host_memory()};
  const Allowance::Admission on_host = allowance_.admit(nullptr, plan_->peak_bytes(), workers_);
  Card* const card = plan_->wants_gpu() ? start_gpu(operands, workspace, report.tally) : nullptr;
  const Allowance::Admission on_card =
      card != nullptr ? allowance_.admit(card, plan_->peak_bytes(), workers_) : nullptr;
  // The lanes that can run at once share the threads.
  const int running = std::min(allowance_.lanes_fitting(nullptr, plan_->peak_bytes()),
                               allowance_.lanes_fitting(card, plan_->peak_bytes()));
  workspace.workers = workers_.with_threads(std::max(1, workers_.threads() / running));
  try {
    if (card != nullptr) {
      if (!stream_) stream_ = card->lease_stream();
      workspace = {workspace.workers, &log, &runtime_.host_memory(), card, stream_.get(), &allowance_.budget(*card)};
    }
    std::shared_ptr<Operand> result = run_stages(*plan_, operands, sink, workspace, report);
    if (sink == nullptr) {
      require_no_shortfall(report);
      return result;
    }
    if (result) deliver(*result, *sink, settings_, workspace, report);
    if (report.tally.decoded > 0) runtime_.mark_loaded(Library::kNvjpeg);
    const Phase phase(report.tally, &Tally::write, "write");
    sink->commit();
    report.written = true;
    require_no_shortfall(report);
    return nullptr;
  } catch (...) {
    // Asking also waits for the work in flight, which must end before the steps give up their memory.
    if (card != nullptr && card->device().poisoned()) runtime_.mark_poisoned();
    plan_.reset();
    throw;
  }
}

// Returns null if `auto` has fallen back to the CPU.
Card* Runner::start_gpu(const Operands& operands, const Workspace& host, Tally& tally) {
  const Phase phase(tally, &Tally::startup, "startup");
  try {
    if (runtime_.started(settings_.device)) return &runtime_.card(settings_.device);
    // The card starts on one thread and its libraries open on another, while this one decodes and prefetches.
    auto card = std::async(std::launch::async, [this] { return &runtime_.card(settings_.device); });
    const std::jthread libraries([this] {
      for (const PlannedStage& stage : plan_->stages) {
        if (const Variant& variant = *stage.choice.order.front(); variant.on_gpu() && variant.library != Library::kNone)
          runtime_.platform().preload(variant.library);
      }
    });
    const auto starting = [&] { return card.wait_for(std::chrono::seconds(0)) != std::future_status::ready; };
    for (const auto& inputs : operands) {
      for (const auto& input : inputs) {
        if (input && inputs.size() <= 2 && starting() && !(settings_.wants_nvjpeg() && input->saved_by_card() > 0))
          input->get_ready(host, starting, tally);
      }
    }
    return card.get();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNoGpu) throw;
    gpu_failure_ = error.what();
    plan_->choose(settings_, circumstances());
    if (plan_->wants_gpu()) throw;
    if (!settings_.device.empty()) host.log->note("using the CPU: " + gpu_failure_);
    return nullptr;
  }
}

std::shared_ptr<Operand> Runner::run_stages(Plan& plan, Operands& operands, Sink* sink, const Workspace& workspace,
                                            Report& report) {
  std::shared_ptr<Operand> previous;
  for (size_t i = 0; i < plan.stages.size(); ++i) {
    PlannedStage& planned = plan.stages[i];
    std::vector<std::shared_ptr<Operand>> inputs = std::move(operands[i]);  // freed with this stage
    std::ranges::replace(inputs, nullptr, std::exchange(previous, nullptr));
    StageReport& entry =
        report.stages.emplace_back(StageReport{plan.chain[i].declaration, planned.choice.order.front()});
    if (entry.variant->on_gpu()) {
      report.device = workspace.card->device().name();
      report.device_index = workspace.card->device().index();
    }
    SharedArray result = StageRun{plan.chain[i], planned,     inputs,     settings_,
                                  workspace,     runtime_,    allowance_, i + 1 == plan.chain.size() ? sink : nullptr,
                                  entry,         report.tally}
                             .run();
    if (result) previous = std::make_shared<Operand>(result_name(plan.chain[i]), std::move(result));
    // Scratch is kept only where another input will use it, and no other lane has to wait for it.
    if (allowance_.lanes_fitting(workspace.card, plan.peak_bytes()) < std::max(2, allowance_.lanes()))
      planned.release_step();
  }
  if (!plan.complete()) {
    Operands later(operands.begin() + std::ssize(plan.stages), operands.end());
    std::ranges::replace(later[0], nullptr, previous);
    Plan rest(plan.chain.subspan(plan.stages.size()), later, sink != nullptr ? sink->needs() : Sink::Needs());
    Circumstances now = circumstances();
    if (workspace.card == nullptr) now.gpu_failure = "the chain began on the CPU";
    rest.choose(settings_, now);
    if (workspace.card == nullptr && rest.wants_gpu())
      refuse("this chain began on the CPU, and has to stay there. Use --backend gpu.");
    accept(rest, sink);
    return run_stages(rest, later, sink, workspace, report);
  }
  report.output = previous ? previous->spec() : plan.stages.back().result;
  if (previous && previous->spec().rank() == 0) {
    report.stages.back().result.emplace_back("value",
                                             scalar_of(*previous->fetch(false, workspace.on_host(), report.tally)));
  }
  return previous;
}

}  // namespace gpukit
