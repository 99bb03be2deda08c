// Each command's ladder as a table, as JSON and as a plot.
#include <algorithm>
#include <nlohmann/json.hpp>
#include <ranges>

#include "cmd/bench/ladder.hpp"
#include "cmd/reports.hpp"
#include "lib/inspect/peaks.hpp"
#include "lib/io/charts/curves.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit::bench {
namespace {

struct Crossover {
  const char* key;
  const char* words;
  double (*seconds)(const Rung&);
};

constexpr std::array<Crossover, 3> kCrossovers{{
    {"gpu_wins_from", "on resident data", [](const Rung& r) { return r.compute; }},
    {"gpu_wins_with_transfers_from", "with transfers", [](const Rung& r) { return r.compute + r.transfers; }},
    {"gpu_wins_with_startup_from", "with start-up too",
     [](const Rung& r) { return r.compute + r.transfers + r.startup; }},
}};

// Infinite if none has run there.
double best_of(const std::vector<Rung>& rungs, bool gpu, const Crossover& measure_operation) {
  double best = HUGE_VAL;
  for (const Rung& rung : rungs) {
    if (rung.refusal.empty() && rung.variant->on_gpu() == gpu) best = std::min(best, measure_operation.seconds(rung));
  }
  return best;
}

// What cannot be known is NaN, which JSON shows as null.
Json json_of(const Rung& rung, double on_cpu, const Facts& card) {
  const double bytes = rung.bytes / rung.compute / 1e9;
  const double flops = rung.flops > 0 ? rung.flops / rung.compute / 1e9 : NAN;
  const double share =
      std::fmax(bytes / number_in(card, "peak_memory_gb_per_s"), flops / number_in(card, "peak_fp32_gflops"));
  return {{"n", rung.size},
          {"backend", name_of(rung.variant->backend)},
          {"variant", rung.variant->name},
          {"compute_ms", 1e3 * rung.compute},
          {"transfer_ms", 1e3 * rung.transfers},
          {"startup_ms", 1e3 * rung.startup},
          {"gb_per_s", bytes},
          {"gflops", flops},
          {"speedup", std::isinf(on_cpu) ? NAN : on_cpu / rung.compute},
          {"share_of_ceiling", rung.variant->on_gpu() ? share : NAN},
          {"error", rung.error}};
}

constexpr std::string_view kRow = "{:>9}  {:<9}{:<16}{:>11}{:>9}{:>10}{:>9}{:>9}{:>9}\n";

std::string row_of(const Json& run) {
  const auto cell = [&](const char* key, std::string_view form, double scale = 1) {
    return std::isnan(run[key].get<double>()) ? "-" : fmt::format(fmt::runtime(form), scale * run[key].get<double>());
  };
  return fmt::format(kRow, run["n"].dump(), run["backend"].get<std::string>(), run["variant"].get<std::string>(),
                     cell("compute_ms", "{:.4f}"), cell("gb_per_s", "{:.1f}"), cell("gflops", "{:.1f}"),
                     cell("speedup", "{:.1f}x"), cell("share_of_ceiling", "{:.0f}%", 100), cell("error", "{:.0e}"));
}

using Say = std::function<void(const std::string&)>;

Json measure_operation(Ladder& ladder, const Declaration& declaration, Index steps, const Facts& card, const Say& say) {
  Json entry{{"command", declaration.name}, {"runs", Json::array()}, {"passed_over", Json::array()}};
  for (const Crossover& crossover : kCrossovers) entry[crossover.key] = nullptr;
  say(fmt::format("\n{}\n", declaration.name) +
      fmt::format(kRow, "n", "backend", "variant", "ms", "GB/s", "GFLOP/s", "vs CPU", "ceiling", "error"));
  std::array<double, kCrossovers.size()> on_cpu{};
  for (const Index size : declaration.bench.sizes | std::views::take(steps)) {
    const std::vector<Rung> rungs = ladder.climb(declaration, size);
    for (const Rung& rung : rungs) {
      if (!rung.refusal.empty()) {
        entry["passed_over"].push_back({{"n", size}, {"variant", rung.variant->name}, {"reason", rung.refusal}});
        continue;
      }
      say(row_of(entry["runs"].emplace_back(json_of(rung, best_of(rungs, false, kCrossovers[0]), card))));
    }
    // Where the CPU was too slow to be tried, it would take at least as long as it last did.
    for (size_t i = 0; i < kCrossovers.size(); ++i) {
      if (const double seconds = best_of(rungs, false, kCrossovers.at(i)); !std::isinf(seconds)) on_cpu.at(i) = seconds;
      Json& from = entry[kCrossovers.at(i).key];
      from = best_of(rungs, true, kCrossovers.at(i)) >= on_cpu.at(i) ? Json() : from.is_null() ? Json(size) : from;
    }
  }
  Words verdicts;
  for (const Crossover& crossover : kCrossovers) {
    const Json& from = entry[crossover.key];
    verdicts.push_back(
        fmt::format("{}, {}", crossover.words, from.is_null() ? "at none of these sizes" : "from n = " + from.dump()));
  }
  if (!card.empty()) say(fmt::format("  The GPU wins: {}.\n", join(verdicts, "; ")));
  return entry;
}

io::Drawing plot_of(const Json& entry) {
  std::vector<io::Curve> curves;
  for (const Json& run : entry["runs"]) {
    const std::string name =
        fmt::format("{} ({})", run["variant"].get<std::string>(), run["backend"].get<std::string>());
    if (std::ranges::count(curves, name, &io::Curve::name) == 0) curves.push_back({name});
    std::ranges::find(curves, name, &io::Curve::name)
        ->points.push_back({run["n"], std::max(run["compute_ms"].get<double>(), 1e-6)});
  }
  return io::line_plot({entry["command"].get<std::string>() + ": n", "", true}, {"Time on resident data", "ms", true},
                       std::move(curves));
}

std::vector<const Declaration*> chosen_from(const Catalogue& catalogue, const Words& names) {
  std::vector<const Declaration*> chosen;
  Words known;
  for (const Declaration& each : catalogue) {
    if (each.bench.sizes.empty()) continue;
    known.emplace_back(each.name);
    if (names.empty() || std::ranges::count(names, each.name) > 0) chosen.push_back(&each);
  }
  for (const std::string& name : names) {
    if (std::ranges::count(known, name) == 0) refuse("'{}' has no benchmark. These have: {}.", name, join(known, ", "));
  }
  return chosen;
}

void bench(Session& session, const Words& words) {
  Settings settings{.verify = true, .repeat = 5, .threads = session.default_threads()};
  bool json = false;
  std::string plot_path;
  Index steps = INT64_MAX;
  Usage usage{.name = "bench",
              .arguments = "[COMMAND...] [OPTIONS]",
              .summary = std::string(kBench.summary),
              .examples = {"bench matmul transpose --sizes 2 --plot ladders.svg"}};
  Options& options = usage.add_group("Options");
  options.count("--sizes", steps, 1, INT64_MAX, "Run only the N smallest of each command's sizes.");
  options.count("--repeat", settings.repeat, 1, 1000000, "Timed runs after the warm-up. Default: 5.");
  options.count("--threads", settings.threads, 1, 4096, "CPU threads. Default: all that this process may use.");
  options.text("--device", "D", settings.device, "The GPU, by CUDA index, UUID or PCI bus id.");
  options.text("--plot,-o", "FILE.svg", plot_path, "Plot each variant's time against the size.");
  options.flag("--json", json, "Give one JSON report.");
  const std::vector<const Declaration*> chosen = chosen_from(session.catalogue, parse_words(usage, words));
  if (!plot_path.empty() && !lower_case(plot_path).ends_with(".svg"))
    refuse("--plot writes SVG, so {} must end in .svg.", plot_path);
  std::optional<io::OutputFile> plot_file;
  if (!plot_path.empty()) plot_file.emplace(plot_path, session.job);

  Facts card;
  std::optional<double> card_start;
  try {
    const Stopwatch watch;
    Device& device = session.runtime.card(settings.device).device();
    card_start = watch.seconds();
    card = merged(with_peaks(session.runtime.platform().describe(device.index())), {{"name", device.name()}});
  } catch (const Error& error) {
    if (!settings.device.empty()) throw;
    session.console.note(fmt::format("timing the CPU only; {}", error.what()));
  }
  Json report = start_report("bench");
  report["device"] = card_start ? Json(text_in(card, "name")) : Json();
  report["threads"] = settings.threads;
  report["gpu_startup_ms"] = 1e3 * card_start.value_or(NAN);
  for (const char* const peak : {"peak_memory_gb_per_s", "peak_fp32_gflops"}) report[peak] = number_in(card, peak);

  const Say say = [&](const std::string& text) { session.console.print(json ? "" : text); };
  say(fmt::format("{}. Median times on resident data; GB/s counts inputs and output once.\n",
                  counted(settings.threads, "CPU thread")));
  if (card_start) {
    say(
        fmt::format("{} started in {:.0f} ms. Its ceiling is {:.0f} GB/s or {:.0f} float32 GFLOP/s, whichever binds; "
                    "tensor cores can pass it.\n",
                    text_in(card, "name"), 1e3 * *card_start, number_in(card, "peak_memory_gb_per_s"),
                    number_in(card, "peak_fp32_gflops")));
  }
  Ladder ladder(session, settings, card_start);
  std::vector<io::Drawing> plots;
  for (const Declaration* declaration : chosen)
    plots.push_back(
        plot_of(report["commands"].emplace_back(measure_operation(ladder, *declaration, steps, card, say))));
  if (plot_file) {
    plot_file->append(io::draw_svg(plots));
    plot_file->commit();
  }
  if (json) print_report(session, report);
}

}  // namespace
}  // namespace gpukit::bench

const gpukit::Command gpukit::kBench{
    "bench", "Check and time every variant on this machine, and find where the GPU starts to win.", bench::bench};
