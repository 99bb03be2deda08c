#include "lib/engine/plan.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>

#include "lib/core/file_header.hpp"
#include "lib/engine/execution.hpp"
#include "lib/engine/stage_errors.hpp"
#include "lib/engine/uses.hpp"
#include "lib/model/forwarding.hpp"

namespace gpukit {
namespace {

// An integer has no NaN. An expression is trusted to have given the gaps a value.
void require_room_for_gaps(const Metadata& result, DType dtype) {
  const double marker = result.no_data.value_or(0);
  if (is_floating(dtype) || dtype == DType::kBool || result.computed || marker == 0 || std::isnan(marker)) return;
  refuse(
      "the input marks missing values with {}, and --dtype {} would turn them into 0. Leave it out, or put it on a "
      "stage that gives them a value, with an expression such as where(isnan(x), 0, x).",
      marker, name_of(dtype));
}

// A stage's output after its --dtype.
Spec with_dtype(Spec result, DType dtype) {
  if (is_complex(result.dtype) && !is_complex(dtype)) {
    refuse("the result is complex, and --dtype {} would drop its imaginary part. Use --dtype complex64 or complex128.",
           name_of(dtype));
  }
  result.dtype = dtype;
  Metadata& metadata = result.metadata;
  metadata.rounds_to.reset();
  metadata.widened = false;
  metadata.origin = {};
  if (dtype == DType::kUint8 || dtype == DType::kUint16) {
    if (metadata.levels.depth != dtype) metadata.levels.bits = 0;
    metadata.levels.depth = dtype;
    metadata.centred = false;
    metadata.amplitude = 0;
  }
  return result;
}

std::vector<std::optional<Spec>> specs_of(const Operands& operands, size_t count) {
  std::vector<std::optional<Spec>> specs(count);
  for (size_t i = 0; i < count; ++i) {
    if (operands[i]) specs[i] = operands[i]->spec();
  }
  return specs;
}

using HeaderSwaps = std::map<std::shared_ptr<const FileHeader>, std::shared_ptr<const FileHeader>>;

// Each file of a batch has a header of its own, but a plan depends only on which of them put their arrays in the same
// place. Empty if that differs between the two jobs, or if either job mixes units.
std::optional<HeaderSwaps> swaps_between(const std::vector<std::optional<Spec>>& before,
                                         const std::vector<std::optional<Spec>>& after) {
  HeaderSwaps swaps;
  for (size_t i = 0; i < before.size(); ++i) {
    if (!before[i] || !after[i]) continue;
    const auto& old = before[i]->metadata.geometry.placement.header;
    const auto& own = after[i]->metadata.geometry.placement.header;
    if (!old || !own) continue;
    if (!swaps.empty()) {
      const auto& [any_old, any] = *swaps.begin();
      if (any_old->value_unit() != old->value_unit() || any->value_unit() != own->value_unit()) return std::nullopt;
    }
    for (const auto& [other_old, other] : swaps) {
      if ((other_old->coordinates == old->coordinates) != (other->coordinates == own->coordinates)) return std::nullopt;
    }
    swaps[old] = own;
  }
  return swaps;
}

std::vector<Sink::Needs> needs_of(Outputs outputs) {
  std::vector<Sink::Needs> needs;
  for (const Output& output : outputs) needs.push_back(output.needs());
  return needs;
}

}  // namespace

Index Task::array_bytes() const { return resident_bytes(*problem, input_types, result_type()); }

Plan::Plan(const Graph& graph, size_t first_stage, const Operands& operands, Outputs outputs, const Settings& settings,
           const Workspace& host)
    : first(first_stage),
      end(first_stage),
      specs(specs_of(operands, graph.names.size())),
      graph_(graph),
      settings_(settings),
      written_(specs.size()),
      awaited_(specs.size()),
      given_(specs),
      needs_(needs_of(outputs)) {
  std::iota(written_.begin(), written_.end(), 0);
  for (; !complete() && can_infer(graph.stages[end], operands); ++end) {
    const Stage& stage = graph.stages[end];
    const size_t own = tasks.size();
    within_stage(end, graph.stages.size(), stage.declaration->name,
                 [&] { add_stage(request_for(stage, operands, outputs, host), outputs); });
    for (const ValueId value : stage.option_arrays) option_arrays_.emplace_back(value, operands[value]);
    for (const ValueId value : stage.inputs) {
      if (operands[value] && card_decodes(tasks[own], *operands[value]))
        codecs_.push_back(operands[value]->card_decoding());
    }
  }
  for (const Output& output : outputs) {
    const std::optional<Spec>& spec = specs[output.values[0]];
    const CodecWork work = output.needs().card_encoding.times(spec ? spec->stored() : 0);
    if (settings.card_takes(work)) codecs_.push_back(work);
  }
}

bool Plan::can_infer(const Stage& stage, const Operands& operands) const {
  return std::ranges::none_of(stage.inputs, [&](ValueId value) { return awaited_[value]; }) &&
         std::ranges::all_of(stage.option_arrays, [&](ValueId value) { return operands[value] != nullptr; });
}

Request Plan::request_for(const Stage& stage, const Operands& operands, Outputs outputs, const Workspace& host) const {
  Request request{.dtype = stage.dtype,
                  .wanted = wanted_of(stage, graph_, outputs, settings_.verify),
                  .frame = settings_.frame,
                  .sample_rate = settings_.sample_rate,
                  .keeps_factors = settings_.keeps_factors};
  for (const ValueId value : stage.inputs) {
    request.inputs.push_back(specs[value].value());
    request.names.push_back(operands[value] ? operands[value]->name() : graph_.names[value]);
  }
  RunCounters uncounted;
  for (const ValueId value : stage.option_arrays)
    request.option_arrays.push_back(operands[value]->fetch(false, host, uncounted));
  for (const Backend backend : {Backend::kKernel, Backend::kLibrary, Backend::kCpu}) {
    if (stage.variant == nullptr && allows(settings_.backend, backend)) request.backends.push_back(backend);
  }
  return request;
}

void Plan::add_stage(Request request, Outputs outputs) {
  const Stage& stage = graph_.stages[end];
  Task task{end, stage.operation->infer(request), stage.inputs, stage.results};
  for (const Spec& input : request.inputs) task.input_types.push_back(input.dtype);
  const ValueId main = stage.results[0];
  if (!task.problem->output && !request.wanted.ends_chain)
    refuse("{} has no single result to pass on, so it must come last.", stage.declaration->name);

  for (size_t i = 0; i < stage.results.size(); ++i) {
    std::optional<Spec>& spec = specs[stage.results[i]] = i == 0 ? task.problem->output : task.problem->further[i - 1];
    if (spec && !task.problem->forwards && !task.problem->keeps_records) spec->metadata.origin = {};
    for (const Spec& input : request.inputs) {
      if (spec && !task.problem->forwards && spec->metadata.chart == input.metadata.chart) spec->metadata.chart.reset();
    }
  }
  if (std::optional<Spec>& result = specs[main]) {
    if (settings_.with_axes_given && stacks_files(stage, graph_)) result = settings_.with_axes_given(*result);
    // A PNG or a JPEG shows gaps as black in any case.
    const auto is_plain_picture = [](const Sink::Needs& needs) { return needs.deepest.has_value(); };
    const bool only_shown = request.wanted.seen && std::ranges::all_of(needs_, is_plain_picture);
    if (stage.dtype && !only_shown) require_room_for_gaps(result->metadata, *stage.dtype);
    if (stage.dtype) result = with_dtype(*result, *stage.dtype);
    // What would be rounded on its way out is rounded where it is computed, unless a later stage reads it.
    if (request.wanted.ends_chain && is_written(main, outputs)) result = as_outputs_take(main, *result, outputs);
    if (result->dtype != task.problem->output->dtype && Target{.type = result->dtype}.rounds()) {
      request.wanted.rounded_to = result->dtype;
      task.problem = stage.operation->infer(request);
    }
    task.result = result;
  }
  awaited_[main] = task.problem->length_varies;
  tasks.push_back(std::move(task));

  for (const ValueId value : stage.results) {
    if (!specs[value] || !is_written(value, outputs) || awaited_[value]) continue;
    if (const Spec written = as_outputs_take(value, *specs[value], outputs); written.dtype != specs[value]->dtype)
      add_conversion(value, written);
  }
}

void Plan::add_conversion(ValueId value, const Spec& written) {
  static constexpr Variant kOnHost{"host", Backend::kCpu};
  written_[value] = specs.size();
  tasks.push_back(
      {end, forwarding(*specs[value]), {value}, {specs.size()}, {specs[value]->dtype}, written, {{&kOnHost}}, true});
  specs.emplace_back(written);
}

void Plan::choose(const RuntimeState& state) {
  std::vector<const Problem*> problems;
  for (const Task& task : tasks) {
    if (!task.converts) problems.push_back(task.problem.get());
  }
  const std::vector<Choice> choices =
      gpukit::choose(std::span(graph_.stages).subspan(first, end - first), problems, settings_, state, codecs_);
  for (Task& task : tasks) {
    if (!task.converts) task.choice = choices[task.stage - first];
  }
}

bool Plan::take_up(const Operands& operands, Outputs outputs) {
  const auto is_same = [&](const auto& array) { return array.second.lock() == operands[array.first]; };
  if (needs_ != needs_of(outputs) || !std::ranges::all_of(option_arrays_, is_same)) return false;
  const std::vector<std::optional<Spec>> given = specs_of(operands, given_.size());
  if (std::ranges::any_of(tasks, [](const Task& task) { return !task.result || task.problem->reads_header; }))
    return given_ == given;  // it reports the headers, or reads them
  const std::optional<HeaderSwaps> swaps = swaps_between(given_, given);
  if (!swaps) return false;
  const auto swap_header = [&](std::optional<Spec>& spec) {
    if (!spec) return;
    auto& header = spec->metadata.geometry.placement.header;
    if (swaps->contains(header)) header = swaps->at(header);
  };
  std::ranges::for_each(given_, swap_header);
  if (given_ != given) return false;
  std::ranges::for_each(specs, swap_header);
  for (Task& task : tasks) swap_header(task.result);
  return true;
}

bool Plan::wants_gpu() const {
  return std::ranges::any_of(tasks, [](const Task& task) { return task.variant().on_gpu(); });
}

bool Plan::rereads() const {
  return std::ranges::any_of(tasks, [](const Task& task) {
    return task.problem->tile_axes().empty() && task.problem->fold().value_or(Fold()).rereads();
  });
}

bool Plan::card_decodes(const Task& task, const Operand& input) const {
  return !task.problem->forwards && settings_.card_takes(input.card_decoding());
}

Index Plan::peak_bytes() const {
  Index arrays = 0;
  Index scratch = 0;  // every task's step keeps its own
  for (const Task& task : tasks) {
    arrays = std::max(arrays, task.array_bytes());
    scratch += task.problem->cost(task.variant()).scratch;
  }
  return arrays + scratch;
}

}  // namespace gpukit
