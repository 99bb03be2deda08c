#include "lib/engine/plan.hpp"

#include <algorithm>

#include "lib/engine/execution.hpp"

namespace gpukit {
namespace {

// The output after --dtype or, at the end of the chain, after its one rounding.
Spec converted(const Spec& output, const Stage& stage, bool last) {
  Spec result = output;
  Metadata& metadata = result.metadata;
  if (!stage.dtype) {
    if (last) result.dtype = metadata.rounds_to.value_or(result.dtype);
    return result;
  }
  if (is_complex(output.dtype) && !is_complex(*stage.dtype)) {
    refuse("the result is complex, and --dtype {} would drop its imaginary part. Ask for a complex type.",
           name_of(*stage.dtype));
  }
  result.dtype = *stage.dtype;
  metadata.rounds_to.reset();
  if (result.dtype == DType::kUint8 || result.dtype == DType::kUint16) {
    metadata.depth = result.dtype;
    metadata.centred = false;
    metadata.amplitude = 0;
  }
  return result;
}

}  // namespace

std::string result_name(const Stage& stage) { return fmt::format("the result of {}", stage.declaration->name); }

Plan::Plan(const Chain& chain, const Operands& operands, bool to_picture) : chain_(&chain), specs_(specs_of(operands)) {
  Spec previous;
  for (size_t i = 0; i < chain.size(); ++i) {
    const bool last = i + 1 == chain.size();
    Request request{.dtype = chain[i].dtype, .to_picture = last && to_picture};
    PlannedStage& stage = stages.emplace_back();
    for (const auto& operand : operands[i]) {
      request.inputs.push_back(operand ? operand->spec() : previous);
      request.names.push_back(operand ? operand->name() : result_name(chain[i - 1]));
      stage.input_types.push_back(request.inputs.back().dtype);
    }
    stage.problem = chain[i].operation->infer(request);
    if (!stage.problem->output) continue;
    previous = converted(*stage.problem->output, chain[i], last);
    if (!stage.problem->forwards || chain[i].dtype) previous.metadata.origin = {};
    stage.result = previous;
  }
}

void Plan::choose(const Settings& settings, const Circumstances& circumstances) {
  std::vector<const Problem*> problems;
  for (const PlannedStage& stage : stages) problems.push_back(stage.problem.get());
  std::vector<Choice> choices = gpukit::choose(*chain_, problems, settings, circumstances);
  for (size_t i = 0; i < stages.size(); ++i) stages[i].choice = std::move(choices[i]);
}

bool Plan::wants_gpu() const {
  return std::ranges::any_of(stages, [](const PlannedStage& stage) { return stage.choice.order.front()->on_gpu(); });
}

Index Plan::peak_bytes() const {
  Index arrays = 0;
  Index scratch = 0;  // every stage's step keeps its own
  for (const PlannedStage& stage : stages) {
    arrays = std::max(arrays, resident_bytes(*stage.problem, stage.input_types, stage.result_type()));
    scratch += stage.problem->cost(*stage.choice.order.front()).scratch;
  }
  return arrays + scratch;
}

std::vector<Spec> Plan::specs_of(const Operands& operands) {
  std::vector<Spec> specs;
  for (const auto& inputs : operands) {
    for (const auto& operand : inputs) {
      if (operand) specs.push_back(operand->spec());
    }
  }
  return specs;
}

}  // namespace gpukit
