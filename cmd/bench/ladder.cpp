#include "cmd/bench/ladder.hpp"

#include <cmath>

#include "lib/engine/runner.hpp"

namespace gpukit::bench {
namespace {

constexpr double kLongEnough = 0.2;  // seconds; a variant that takes longer is not tried on larger sizes

Words words_for(std::string_view command, std::string pattern, Index size) {
  for (size_t at = 0; (at = pattern.find("{n}")) != std::string::npos;) pattern.replace(at, 3, std::to_string(size));
  Words words{std::string(command)};
  for (const std::string_view word : split(pattern, " ")) {
    if (!word.empty()) words.emplace_back(word);
  }
  return words;
}

}  // namespace

std::vector<Rung> Ladder::climb(const Declaration& declaration, Index size) {
  std::vector<SharedArray> inputs;
  for (const std::string& input : declaration.bench.inputs) {
    Report unused;
    inputs.push_back(execute(words_for("gen", input, size), nullptr, {},
                             {.backend = BackendOption::kCpu, .threads = settings_.threads}, unused));
  }
  Words words = words_for(declaration.name, declaration.bench.options, size);
  for (size_t i = 0; i < inputs.size(); ++i) words.push_back(fmt::format("sample{}", i));

  std::vector<Rung> rungs;
  for (const Variant& variant : declaration.variants) {
    if (slow_.contains(&variant) || (variant.on_gpu() && !card_start_)) continue;
    Rung& rung = rungs.emplace_back(Rung{&variant, size, refusal(words, variant, inputs)});
    if (!rung.refusal.empty()) continue;
    Report report;
    execute(words, &variant, inputs, settings_, report);
    const RunCounters& counters = report.counters;
    const StageReport& stage = report.stages[0];
    if (counters.compute > kLongEnough) slow_.insert(&variant);
    // A library's first use in this process stands for that of every later job.
    const double first_use = variant.library == Library::kNone
                                 ? 0
                                 : library_start_.try_emplace(variant.library, counters.startup).first->second;
    rung = {stage.variant,
            size,
            "",
            counters.compute,
            counters.upload + counters.download,
            std::max(first_use, counters.startup) + (variant.on_gpu() ? *card_start_ : 0),
            stage.bytes,
            stage.flops,
            stage.checks.worst().value_or(Check{NAN}).error};
  }
  return rungs;
}

// Returns the result on the host.
SharedArray Ladder::execute(const Words& words, const Variant* variant, const std::vector<SharedArray>& inputs,
                            Settings settings, Report& report) {
  CommonOptions common(session_);
  Chain chain = parse_chain(session_, words, common);
  settings.sample_rate = common.output_settings.sample_rate.value_or(0);
  chain.graph.stages[0].variant = variant;
  Operands operands(chain.graph.names.size());
  for (size_t i = 0; i < inputs.size(); ++i)
    operands[chain.files[i].value] = std::make_shared<Operand>("the sample", inputs[i]);
  const Output kept{chain.destinations[0].values};
  const Workspace host{session_.workers(settings.threads), &session_.console, &session_.runtime.host_memory()};
  Runner runner(session_.runtime, chain.graph, settings, quota_, host.workers);
  const auto result = runner.run(operands, {&kept, 1}, session_.console, report);
  return result->fetch(result->spec().sparse(), host, report.counters);
}

std::string Ladder::refusal(const Words& words, const Variant& variant, const std::vector<SharedArray>& inputs) {
  CommonOptions common(session_);
  Request request;
  for (const SharedArray& input : inputs) request.inputs.push_back(input->spec);
  request.names.assign(inputs.size(), "the sample");
  const Chain chain = parse_chain(session_, words, common);
  request.sample_rate = common.output_settings.sample_rate.value_or(0);
  const Stage& stage = chain.graph.stages[0];
  for (const ValueId value : stage.option_arrays)
    request.option_arrays.push_back(inputs.at(std::ranges::find(stage.inputs, value) - stage.inputs.begin()));
  request.wanted.further.resize(stage.results.size() - 1);
  return stage.operation->infer(request)->refusal(variant);
}

}  // namespace gpukit::bench
