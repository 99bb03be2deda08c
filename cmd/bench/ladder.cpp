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
  for (const std::string& input : declaration.sample.inputs) {
    Report unused;
    inputs.push_back(execute(words_for("gen", input, size), nullptr, {},
                             {.backend = Wish::kCpu, .threads = settings_.threads}, unused));
  }
  Words words = words_for(declaration.name, declaration.sample.options, size);
  words.insert(words.end(), inputs.size(), "sample");

  std::vector<Rung> rungs;
  for (const Variant& variant : declaration.variants) {
    if (slow_.contains(&variant) || (variant.on_gpu() && !card_start_)) continue;
    Rung& rung = rungs.emplace_back(Rung{&variant, size, refusal(words, variant, inputs)});
    if (!rung.refusal.empty()) continue;
    Report report;
    execute(words, &variant, inputs, settings_, report);
    const Tally& tally = report.tally;
    const StageReport& stage = report.stages[0];
    if (tally.compute > kLongEnough) slow_.insert(&variant);
    // A library's first use in this process stands for that of every later job.
    const double first_use = variant.library == Library::kNone
                                 ? 0
                                 : library_start_.try_emplace(variant.library, tally.startup).first->second;
    rung = {stage.variant,
            size,
            "",
            tally.compute,
            tally.upload + tally.download,
            std::max(first_use, tally.startup) + (variant.on_gpu() ? *card_start_ : 0),
            stage.bytes,
            stage.flops,
            stage.check.value_or(Check{NAN}).error};
  }
  return rungs;
}

// Returns the result on the host.
SharedArray Ladder::execute(const Words& words, const Variant* variant, const std::vector<SharedArray>& inputs,
                            const Settings& settings, Report& report) {
  CommonOptions unused(session_);
  Chain chain = parse_chain(session_, words, unused);
  chain[0].variant = variant;
  Operands operands(1);
  for (const SharedArray& input : inputs) operands[0].push_back(std::make_shared<Operand>("the sample", input));
  const Workspace host{session_.workers(settings.threads), &session_.console, &session_.runtime.host_memory()};
  Runner runner(session_.runtime, chain, settings, allowance_, host.workers);
  const auto result = runner.run(operands, nullptr, session_.console, report);
  return result->fetch(result->spec().sparse(), host, report.tally);
}

std::string Ladder::refusal(const Words& words, const Variant& variant, const std::vector<SharedArray>& inputs) {
  CommonOptions unused(session_);
  Request request;
  for (const SharedArray& input : inputs) request.inputs.push_back(input->spec);
  request.names.assign(inputs.size(), "the sample");
  const Chain chain = parse_chain(session_, words, unused);
  return chain[0].operation->infer(request)->refusal(variant);
}

}  // namespace gpukit::bench
