// Runs each operation's sample jobs through the engine, variant by variant.
#include <algorithm>
#include <ranges>
#include <set>

#include "cmd/command_line.hpp"
#include "cmd/reports.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit {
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

class Bench {
 public:
  Bench(Session& session, const Settings& settings, bool gpu, bool json)
      : session_(session), settings_(settings), gpu_(gpu), json_(json), allowance_(INT64_MAX, 1) {}

  Json run(const Declaration& declaration, Index steps) {
    Json entry{{"command", declaration.name},
               {"runs", Json::array()},
               {"passed_over", Json::array()},
               {"gpu_wins_from", nullptr},
               {"gpu_wins_with_transfers_from", nullptr}};
    say(fmt::format("\n{}\n{:>8}  {:<9}{:<16}{:>11}{:>10}{:>10}{:>10}\n", declaration.name, "n", "backend", "variant",
                    "ms", "GB/s", "GFLOP/s", "error"));
    std::set<const Variant*> slow;
    for (const Index size : declaration.sample.sizes | std::views::take(steps)) {
      std::vector<SharedArray> inputs;
      for (const std::string& input : declaration.sample.inputs) inputs.push_back(generate(input, size));
      double on_cpu = HUGE_VAL;
      double on_gpu = HUGE_VAL;
      double with_transfers = HUGE_VAL;
      for (const Variant& variant : declaration.variants) {
        if (slow.contains(&variant) || (variant.on_gpu() && !gpu_)) continue;
        if (const std::string why = refusal(declaration, variant, size, inputs); !why.empty()) {
          entry["passed_over"].push_back({{"n", size}, {"variant", variant.name}, {"reason", why}});
          continue;
        }
        const Report report = measure(declaration, variant, size, inputs);
        const Tally& tally = report.tally;
        if (tally.compute > kLongEnough) slow.insert(&variant);
        double& best = variant.on_gpu() ? on_gpu : on_cpu;
        best = std::min(best, tally.compute);
        if (variant.on_gpu()) with_transfers = std::min(with_transfers, tally.upload + tally.compute + tally.download);
        entry["runs"].push_back(record(report.stages[0], size));
      }
      for (const auto& [key, seconds] :
           {std::pair{"gpu_wins_from", on_gpu}, {"gpu_wins_with_transfers_from", with_transfers}}) {
        if (seconds >= on_cpu) entry[key] = nullptr;
        if (seconds < on_cpu && entry[key].is_null()) entry[key] = size;
      }
    }
    const auto verdict = [](const Json& size) {
      return size.is_null() ? "at none of these sizes" : "from n = " + size.dump();
    };
    if (gpu_)
      say(fmt::format("  The GPU wins {}; with its transfers, {}.\n", verdict(entry["gpu_wins_from"]),
                      verdict(entry["gpu_wins_with_transfers_from"])));
    return entry;
  }

 private:
  void say(const std::string& text) {
    if (!json_) session_.console.print(text);
  }

  // Returns the result on the host.
  SharedArray execute(const Words& words, const Variant* variant, const std::vector<SharedArray>& inputs,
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

  SharedArray generate(const std::string& arguments, Index size) {
    Report unused;
    return execute(words_for("gen", arguments, size), nullptr, {},
                   {.backend = Wish::kCpu, .threads = settings_.threads}, unused);
  }

  std::string refusal(const Declaration& declaration, const Variant& variant, Index size,
                      const std::vector<SharedArray>& inputs) {
    CommonOptions unused(session_);
    Request request;
    for (const SharedArray& input : inputs) request.inputs.push_back(input->spec);
    request.names.assign(inputs.size(), "the sample");
    const Chain chain = parse_chain(session_, sample_words(declaration, size), unused);
    return chain[0].operation->infer(request)->refusal(variant);
  }

  static Words sample_words(const Declaration& declaration, Index size) {
    Words words = words_for(declaration.name, declaration.sample.options, size);
    words.insert(words.end(), declaration.sample.inputs.size(), "sample");
    return words;
  }

  Report measure(const Declaration& declaration, const Variant& variant, Index size,
                 const std::vector<SharedArray>& inputs) {
    Report report;
    execute(sample_words(declaration, size), &variant, inputs, settings_, report);
    return report;
  }

  Json record(const StageReport& stage, Index size) {
    const double error = stage.check.value_or(Check{NAN}).error;
    const auto rate = [&](double amount) { return amount / stage.compute / 1e9; };
    const auto cell = [&](double amount) { return amount > 0 ? fmt::format("{:.1f}", rate(amount)) : "-"; };
    say(fmt::format("{:>8}  {:<9}{:<16}{:>11.4f}{:>10}{:>10}{:>10.1e}\n", size, name_of(stage.variant->backend),
                    stage.variant->name, 1e3 * stage.compute, cell(stage.bytes), cell(stage.flops), error));
    return {{"n", size},
            {"backend", name_of(stage.variant->backend)},
            {"variant", stage.variant->name},
            {"compute_ms", 1e3 * stage.compute},
            {"gb_per_s", rate(stage.bytes)},
            {"gflops", stage.flops > 0 ? Json(rate(stage.flops)) : Json()},
            {"error", error}};
  }

  Session& session_;
  Settings settings_;
  bool gpu_;
  bool json_;
  Allowance allowance_;
};

void bench(Session& session, const Words& words) {
  Settings settings{.verify = true, .repeat = 5, .threads = session.default_threads()};
  bool json = false;
  Index steps = INT64_MAX;
  Usage usage{.name = "bench",
              .arguments = "[COMMAND...] [OPTIONS]",
              .summary = std::string(kBench.summary),
              .examples = {"bench matmul transpose --sizes 2"}};
  Options& options = usage.add_group("Options");
  options.count("--sizes", steps, 1, INT64_MAX, "Only the N smallest of each command's sizes.");
  options.count("--repeat", settings.repeat, 1, 1000000, "Timed runs after the warm-up. Default: 5.");
  options.count("--threads", settings.threads, 1, 4096, "CPU threads. Default: all that this process may use.");
  options.text("--device", "D", settings.device, "The GPU, by CUDA index, UUID or PCI bus id.");
  options.flag("--json", json, "Give one JSON report.");
  const Words names = parse_words(usage, words);

  std::vector<const Declaration*> chosen;
  for (const Declaration& d : session.catalogue) {
    if (!d.sample.sizes.empty() && (names.empty() || std::ranges::count(names, d.name) > 0)) chosen.push_back(&d);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(chosen, name, &Declaration::name) == 0)
      refuse("'{}' is not a command that computes. gpukit --help lists them.", name);
  }

  Json report = start_report("bench");
  report["device"] = nullptr;
  report["threads"] = settings.threads;
  try {
    report["device"] = session.runtime.card(settings.device).device().name();
  } catch (const Error& error) {
    if (!settings.device.empty()) throw;
    session.console.note(fmt::format("timing the CPU only; {}", error.what()));
  }
  const bool gpu = !report["device"].is_null();
  if (!json)
    session.console.print(
        fmt::format("{}{} CPU thread(s). Median times on resident data; GB/s counts inputs and output once.\n",
                    gpu ? report["device"].get<std::string>() + "; " : "", settings.threads));
  Bench runner(session, settings, gpu, json);
  for (const Declaration* declaration : chosen) report["commands"].push_back(runner.run(*declaration, steps));
  if (json) print_report(session, report);
}

}  // namespace

const Command kBench{"bench", "Check and time every variant on this machine, and find where the GPU starts to win.",
                     bench};

}  // namespace gpukit
