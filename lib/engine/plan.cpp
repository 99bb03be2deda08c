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
  metadata.widened = false;
  if (result.dtype == DType::kUint8 || result.dtype == DType::kUint16) {
    metadata.depth = result.dtype;
    metadata.centred = false;
    metadata.amplitude = 0;
  }
  return result;
}

}  // namespace

std::string result_name(const Stage& stage) { return fmt::format("the result of {}", stage.declaration->name); }

Plan::Plan(std::span<const Stage> whole_chain, const Operands& operands, const Sink::Needs& needs)
    : chain(whole_chain), specs_(specs_of(operands)), needs_(needs) {
  Spec previous;
  for (size_t i = 0; i < chain.size() && (i == 0 || !stages.back().problem->length_varies); ++i) {
    const bool last = i + 1 == chain.size();
    Request request{.dtype = chain[i].dtype,
                    .ends_chain = last,
                    .to_file = last && needs.file,
                    .to_picture = last && needs.picture,
                    .seen = needs.picture &&
                            std::ranges::all_of(chain.subspan(i + 1), &Declaration::keeps_looks, &Stage::declaration)};
    PlannedStage& stage = stages.emplace_back();
    double& saved = saved_by_card_.emplace_back();
    for (const auto& operand : operands[i]) {
      request.inputs.push_back(operand ? operand->spec() : previous);
      request.names.push_back(operand ? operand->name() : result_name(chain[i - 1]));
      stage.input_types.push_back(request.inputs.back().dtype);
      saved += operand ? operand->saved_by_card() : 0;
    }
    stage.problem = chain[i].operation->infer(request);
    if (!last && (!stage.problem->output || !stage.problem->output->metadata.parts.empty()))
      refuse("{} has no single result to pass on, so it must come last.", chain[i].declaration->name);
    if (!stage.problem->output) continue;
    previous = converted(*stage.problem->output, chain[i], last);
    if (!(stage.problem->forwards || stage.problem->keeps_records) || chain[i].dtype) previous.metadata.origin = {};
    // What the sink would round anyway is rounded where it is computed.
    const Metadata& meaning = previous.metadata;
    if (last && needs.deepest && meaning.on_own_scale() && kind_of(previous.dtype) == 'f' &&
        *meaning.depth <= *needs.deepest)
      previous.dtype = *meaning.depth;
    if (previous.dtype != stage.problem->output->dtype && Target{.type = previous.dtype}.rounds()) {
      request.rounded_to = previous.dtype;
      stage.problem = chain[i].operation->infer(request);
    }
    stage.result = previous;
  }
}

void Plan::choose(const Settings& settings, Circumstances circumstances) {
  constexpr double kJpegSample = 2e-9;  // seconds to encode one
  constexpr double kPngSample = 1.2e-8;
  std::vector<const Problem*> problems;
  for (size_t i = 0; i < stages.size(); ++i) {
    problems.push_back(stages[i].problem.get());
    circumstances.jpeg_seconds += card_decodes(*problems[i], settings) ? saved_by_card_[i] : 0;
  }
  const auto samples = static_cast<double>(stages.back().result.value_or(Spec()).stored());
  if (needs_.jpeg && settings.wants_nvjpeg()) circumstances.jpeg_seconds += samples * kJpegSample;
  if (needs_.png && settings.codec != CodecWish::kCpu) circumstances.png_seconds = samples * kPngSample;
  std::vector<Choice> choices = gpukit::choose(chain.first(stages.size()), problems, settings, circumstances);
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
