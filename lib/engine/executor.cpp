#include "lib/engine/executor.hpp"

#include <algorithm>

#include "lib/device/shared_launches.hpp"
#include "lib/engine/execution.hpp"

namespace gpukit {
namespace {

// The same values under other metadata.
SharedArray relabelled(const SharedArray& array, const Metadata& metadata) {
  if (array->spec.metadata == metadata) return array;
  Array view{array->spec, array->card, Buffer(array->buffer.get(), [array](std::byte*) {}), array->csr};
  view.spec.metadata = metadata;
  return std::make_shared<Array>(std::move(view));
}

Fact scalar_of(const Array& array) {
  const Complex<double> value = array.at(0);
  if (is_complex(array.dtype())) return std::vector{value.re, value.im};
  if (array.dtype() == DType::kBool) return value.re != 0;
  if (array.dtype() == DType::kInt64) return Index{*array.data<std::int64_t>()};
  return is_floating(array.dtype()) || value.re >= 0x1p53 ? Fact(value.re) : Fact(static_cast<Index>(value.re));
}

// Several files are decoded side by side.
void decode_together(const Operands& inputs, const Workspace& host, RunCounters& counters) {
  std::vector<RunCounters> parts(inputs.size(), {.timeline = counters.timeline});
  const Charge charge(counters.read);
  host.workers.for_ranges(std::ssize(inputs), 1,
                          [&](Index i, Index /*end*/) { inputs[i]->get_ready(host, [] { return false; }, parts[i]); });
}

}  // namespace

Executor::Executor(const Setup& setup, Operands operands)
    : job_(setup), counters_(setup.report.counters), values_(std::move(operands)), delivered_(setup.outputs.size()) {}

void Executor::run(Plan& plan) {
  plan_ = &plan;
  tasks_ = &plan.tasks;
  specs_ = plan.specs;
  values_.resize(job_.graph.names.size());
  values_.resize(specs_.size());
  for (size_t next = 0; next < tasks_->size();) {
    next += run_from(next);
    const ValueId last = job_.graph.stages.back().results[0];
    if (Facts& facts = job_.report.stages.back().result; values_[last] && values_[last]->spec().rank() == 0 &&
                                                         find_fact(facts, "value") == Fact() && next == tasks_->size())
      facts.emplace_back("value", scalar_of(*values_[last]->fetch(false, job_.workspace.on_host(), counters_)));
    write_outputs();
    free_values(next);
  }
  expanded_.clear();
  // A rounded value whose file still awaits others passes to the next plan under its own number.
  for (ValueId value = 0; value < job_.graph.names.size(); ++value) {
    if (!values_[value]) values_[value] = values_[plan.as_written(value)];
  }
}

// Tries one variant after another. Returns how many tasks have run.
size_t Executor::run_from(size_t index) {
  const size_t stage = (*tasks_)[index].stage;
  const Span span(counters_.timeline, job_.graph.stages[stage].declaration->name);
  const std::vector<const Variant*> order = (*tasks_)[index].choice.order;
  for (auto variant = order.begin();;) {
    begin_stage((*tasks_)[index], **variant);
    const Index clipped = counters_.clipped;
    try {
      return attempt(index, **variant);
    } catch (const Error& error) {
      // A place that lacks memory for one variant is given up, since its other variants are slower by far.
      const bool declined = dynamic_cast<const Declined*>(&error) != nullptr;
      const bool no_memory = !declined && error.kind() == ErrorKind::kMemory;
      const Variant& failed = **variant++;
      while (no_memory && variant != order.end() && (*variant)->on_gpu() == failed.on_gpu()) ++variant;
      if (variant == order.end() || (!no_memory && !declined)) throw;
      const std::string_view message = error.what();
      job_.report.stages[stage].reason =
          fmt::format("{} could not run: {}", failed.name, message.substr(0, message.find(". ")));
      counters_.clipped = clipped;
    }
  }
}

void Executor::begin_stage(const Task& task, const Variant& variant) {
  Report& report = job_.report;
  if (task.converts) return;
  if (report.stages.size() == task.stage) {
    report.stages.push_back({job_.graph.stages[task.stage].declaration, &variant, task.choice.reason});
    if (!task.problem->note.empty()) job_.workspace.log->note(task.problem->note);
  }
  StageReport& entry = report.stages[task.stage];
  const Cost cost = task.problem->cost(variant);
  entry.variant = &variant;
  entry.bytes = std::max(entry.bytes, task.problem->footprint());
  entry.flops = cost.counted ? cost.flops : 0;
  if (!variant.on_gpu()) return;
  report.device = job_.workspace.card->device().name();
  report.device_index = job_.workspace.card->device().index();
}

size_t Executor::attempt(size_t index, const Variant& variant) {
  Task& task = (*tasks_)[index];
  const Problem& problem = *task.problem;
  // A task that only forwards its input stays where that is.
  Card* card = variant.on_gpu() ? job_.workspace.card : nullptr;
  if (problem.forwards && values_[task.inputs[0]]->card() == job_.workspace.card &&
      problem.inputs[0].sparse() == values_[task.inputs[0]]->spec().sparse())
    card = job_.workspace.card;
  const Workspace place = card != nullptr ? job_.workspace : job_.workspace.on_host();
  const Settings& settings = job_.settings;

  if (gains_from_tiles(index) || tiles_for_watchdog(task, variant) > 1) return run_in_tiles(index, variant);

  // Asking what is free would take longer than a small job, and would show in one on the caller's own card arrays.
  constexpr Index kAlwaysTried = Index{64} << 20;
  const Index arrays = task.array_bytes() - (problem.forwards ? problem.output->bytes() : 0);
  const Index scratch = task.prepared == &variant ? 0 : problem.cost(variant).scratch;
  const bool limited = settings.memory_limit != kNoLimit || settings.host_memory_limit != kNoLimit;
  std::optional<Error> shortage;
  const bool stays_on_card = card != nullptr && settings.inputs_on_card && !settings.verify;
  if (limited || (arrays + scratch > kAlwaysTried && !stays_on_card)) {
    Index room = room_in(card);
    for (size_t i = 0; i < task.inputs.size(); ++i) {
      const bool again =
          std::count(task.inputs.begin(), task.inputs.begin() + static_cast<Index>(i), task.inputs[i]) > 0;
      room += again ? specs_[task.inputs[i]]->bytes() : values_[task.inputs[i]]->bytes_in(card);
    }
    // The reference needs all arrays on the host too, and chunks are decoded there.
    const bool visits_host = settings.verify || std::ranges::any_of(task.inputs, [&](ValueId value) {
                               return values_[value]->chunk_shape().has_value();
                             });
    const bool too_large = arrays + scratch > room || (card != nullptr && visits_host && arrays > room_in(nullptr));
    if (too_large && has_tiles(task)) return run_in_tiles(index, variant);
    if (too_large && expand(index)) return 0;
    if (arrays + scratch > room) shortage = lack_of_memory(task, arrays + scratch, room, card != nullptr);
    // Scratch is only an estimate, so the task is tried all the same. So it is on the host without a limit, since a
    // mapped file may be larger than memory.
    if (arrays > room && (card != nullptr || settings.host_memory_limit != kNoLimit)) throw Error(*shortage);
  }
  try {
    run_whole(task, variant, place);
    return 1;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kMemory && shortage) throw Error(*shortage);
    if (error.kind() != ErrorKind::kMemory || !has_tiles(task)) throw;
  }
  return run_in_tiles(index, variant);
}

// For a task that needs its arrays whole.
Error Executor::lack_of_memory(const Task& task, Index needed, Index room, bool on_card) const {
  const std::string sizes[] = {describe_bytes(static_cast<double>(needed)), describe_bytes(static_cast<double>(room))};
  if (on_card) {
    return {ErrorKind::kMemory,
            fmt::format("this job needs about {} of GPU memory, but it may use {}. Use --backend cpu{}.", sizes[0],
                        sizes[1], job_.settings.memory_limit != kNoLimit ? ", or raise --memory-limit" : "")};
  }
  return {ErrorKind::kMemory,
          fmt::format("{} needs its arrays whole, about {}, but may use {}. {}.",
                      job_.graph.stages[task.stage].declaration->name, sizes[0], sizes[1],
                      job_.settings.host_memory_limit != kNoLimit ? "Raise --host-memory-limit"
                                                                  : "Use a smaller input or more host memory")};
}

// Puts the simpler problems in the task's place. The plan is left as it is, since its next job may have more room.
bool Executor::expand(size_t index) {
  std::vector<Subproblem> parts = (*tasks_)[index].problem->expand();
  if (parts.empty()) return false;
  for (Task& task : *tasks_) task.release_step();
  if (tasks_ != &expanded_) expanded_ = *tasks_;
  tasks_ = &expanded_;
  const Task whole = expanded_[index];
  std::vector<ValueId> known = whole.inputs;
  std::vector<Task> tasks;
  for (Subproblem& part : parts) {
    Task& task = tasks.emplace_back(whole);
    task.problem = std::move(part.problem);
    task.inputs.clear();
    task.input_types.clear();
    for (const size_t input : part.inputs) {
      task.inputs.push_back(known[input]);
      task.input_types.push_back(specs_[known[input]]->dtype);
    }
    if (&part == &parts.back()) break;
    task.results = {known.emplace_back(specs_.size())};
    specs_.push_back(task.result = task.problem->output);
  }
  values_.resize(specs_.size());
  const auto at = expanded_.erase(expanded_.begin() + static_cast<Index>(index));
  expanded_.insert(at, tasks.begin(), tasks.end());
  return true;
}

std::vector<std::string> Executor::names_of(const Task& task) const {
  std::vector<std::string> names;
  for (const ValueId value : task.inputs) {
    names.push_back(values_[value]                    ? values_[value]->name()
                    : value < job_.graph.names.size() ? job_.graph.names[value]
                                                      : "a partial result");
  }
  return names;
}

std::vector<OtherCard> Executor::other_cards(const Task& task, std::vector<ObjectPool<Stream>::Lease>& streams) {
  std::vector<std::string> selectors = job_.settings.more_devices;
  if (selectors == std::vector<std::string>{"all"}) {
    selectors.clear();
    for (int i = 0; i < job_.runtime.platform().device_count(); ++i) {
      if (i != job_.workspace.card->device().index()) selectors.push_back(std::to_string(i));
    }
  }
  std::vector<OtherCard> cards;
  for (const std::string& selector : selectors) {
    Workspace there = job_.workspace;
    there.card = &job_.runtime.card(selector);
    there.stream = streams.emplace_back(there.card->lease_stream()).get();
    there.budget = &job_.quota.budget(*there.card);
    OtherCard& other = cards.emplace_back(OtherCard{there});
    for (const ValueId value : task.inputs)
      other.inputs.push_back(values_[value]->fetch(false, there, counters_).get());
  }
  return cards;
}

void Executor::run_whole(Task& task, const Variant& variant, const Workspace& place) {
  const Problem& problem = *task.problem;
  const Stage& stage = job_.graph.stages[task.stage];
  const Workspace host = place.on_host();
  Operands inputs;
  for (const ValueId value : task.inputs) inputs.push_back(values_[value]);
  const auto fetch_all = [&](const Workspace& where, RunCounters& counters) {
    std::vector<SharedArray> arrays;
    for (size_t i = 0; i < inputs.size(); ++i)
      arrays.push_back(
          inputs[i]->fetch(problem.inputs[i].sparse(), where, counters, plan_->card_decodes(task, *inputs[i])));
    return arrays;
  };
  if (inputs.size() > 2) decode_together(inputs, host, counters_);
  const std::vector<SharedArray> arrays = fetch_all(place, counters_);

  const SharedLaunches shared(place, problem.shares_launches && job_.settings.lanes > 1 && job_.settings.repeat == 0);
  if (task.prepared != &variant) {
    const Phase phase(counters_, &RunCounters::startup, "startup");
    const EnqueuingScope enqueuing(shared.workspace());
    task.release_step();
    task.step = problem.prepare(variant, shared.workspace());
    task.prepared = &variant;
  }
  std::vector<ObjectPool<Stream>::Lease> streams;
  const bool splits = stage.takes_other_cards && variant.on_gpu();
  const std::vector<OtherCard> others = splits ? other_cards(task, streams) : std::vector<OtherCard>();
  const std::vector<std::string> names = names_of(task);
  const auto place_for = [&](size_t result, const Spec& spec) -> std::optional<Array> {
    const auto output =
        std::ranges::find_if(job_.outputs, [&](const Output& one) { return one.values[0] == task.results[result]; });
    return output != job_.outputs.end() && output->sink != nullptr ? output->sink->place_for(spec, place)
                                                                   : std::nullopt;
  };
  const Execution execution{problem, task.step, names, task.result_type(), job_.settings.repeat, others, place_for};

  // The facts are reported even if the step fails.
  StageReport& report = job_.report.stages[task.stage];
  const RunCounters before = counters_;
  StepResult told;
  const auto keep_report = [&] {
    report.result = merged(std::move(report.result), told.facts);
    report.compute += counters_.compute - before.compute;
  };
  Execution::Outcome outcome;
  try {
    outcome = execution.run(arrays, shared.workspace(), told, counters_);
  } catch (...) {
    keep_report();
    throw;
  }
  keep_report();
  report.clipped += counters_.clipped - before.clipped;
  job_.runtime.mark_loaded(variant.library);
  if (!told.variant.empty() && told.variant != variant.name) {
    report.variant = &*std::ranges::find(stage.declaration->variants, told.variant, &Variant::name);
    report.reason = fmt::format("{} handed over to it after seeing the values", variant.name);
  }
  report.shortfall += told.shortfall;
  // The reference reads the inputs from their files where it can, so that it would notice a damaged upload too.
  if (job_.settings.verify && !stage.declaration->plain && !problem.forwards && told.shortfall.empty()) {
    const Span span(counters_.timeline, "verify");
    RunCounters uncounted;
    const Check check = execution.check(fetch_all(host, uncounted), outcome, host);
    record_check(check, outcome.raw->spec.stored(), report);
  }

  outcome.further.insert(outcome.further.begin(), task.result ? outcome.result : nullptr);
  for (size_t i = 0; i < task.results.size(); ++i) {
    const ValueId value = task.results[i];
    if (!outcome.further[i]) continue;
    Metadata metadata = specs_[value]->metadata;
    if (i == 0 && problem.length_varies) metadata.row_names = outcome.raw->spec.metadata.row_names;
    values_[value] = std::make_shared<Operand>(job_.graph.names[stage.results[task.converts ? 0 : i]],
                                               relabelled(outcome.further[i], metadata));
    specs_[value] = values_[value]->spec();
  }
  // Scratch is kept only where another input will use it, and no other lane has to wait for it.
  const bool kept = job_.settings.kept_scratch > 0 && problem.cost(variant).scratch <= job_.settings.kept_scratch;
  if (!kept && job_.quota.lanes_fitting(job_.workspace.card, plan_->peak_bytes()) < std::max(2, job_.quota.lanes()))
    task.release_step();
}

}  // namespace gpukit
