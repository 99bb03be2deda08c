// One operation or chain, from files to a file.

#include <nlohmann/json.hpp>

#include "cmd/chain.hpp"
#include "cmd/explain.hpp"
#include "cmd/history.hpp"
#include "cmd/reports.hpp"
#include "cmd/trace.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit {
namespace {

// `paths` has one for each of the chain's destinations.
void run_chain(Session& session, const Chain& chain, const Words& paths, const CommonOptions& common, Log& log,
               Report& report) {
  const Charge total(report.total);
  MemoryQuota quota(common.settings, 1);
  for (size_t i = 0; i < paths.size(); ++i) {
    if (!paths[i].empty()) io::choose_format(paths[i], chain.destinations[i].settings);
  }
  std::vector<FileRead> read = chain.texts;
  Operands files = [&] {
    const Phase phase(report.counters, &RunCounters::read, "open");
    return open_files(session, chain, common, log, read);
  }();
  std::vector<std::unique_ptr<Sink>> sinks;
  std::vector<Output> outputs;
  for (size_t i = 0; i < paths.size(); ++i) {
    const Chain::Destination& destination = chain.destinations[i];
    if (!destination.settings.amends) require_nothing_lost(read, paths[i], session.job);
    sinks.push_back(!paths[i].empty() ? io::open_sink(paths[i], destination.settings, session.job, destination.names)
                    : common.json     ? nullptr
                                      : io::open_printer(session.job));
    outputs.push_back({destination.values, sinks.back().get()});
  }
  // A history is written even if its stage fails.
  std::map<size_t, io::OutputFile> histories;
  for (size_t i = 0; i < chain.directions.size(); ++i) {
    if (const std::string& path = chain.directions[i].history; !path.empty())
      histories.try_emplace(i, path, session.job);
  }
  const auto write_histories = [&] {
    for (auto& [stage, file] : histories) {
      if (stage < report.stages.size()) write_history(report.stages[stage].result, file);
    }
  };
  try {
    Runner(session.runtime, chain.graph, common.settings, quota, session.workers(common.settings.threads))
        .run(std::move(files), outputs, log, report);
  } catch (...) {
    write_histories();
    throw;
  }
  write_histories();
}

void tell(Session& session, const CommonOptions& common, const Report& report) {
  Console& console = session.console;
  for (const StageReport& stage : report.stages) {
    const std::string_view name = stage.declaration->name;
    console.detail(fmt::format("{} ran on the {} back end, as {}: {}", name, name_of(stage.variant->backend),
                               stage.variant->name, stage.reason));
    if (const std::optional<Check> check = stage.checks.worst()) {
      const Index elements = stage.checks.elements();
      const Index checked = check->checked.value_or(elements);
      console.note(
          fmt::format("{}{}: the error is {:.2g}, where {:.2g} is allowed.",
                      checked < elements ? fmt::format("checked {} of {} elements", checked, elements) : "verified",
                      report.stages.size() > 1 ? fmt::format(" {}{}", checked < elements ? "of " : "", name) : "",
                      check->error, check->tolerance));
    }
    if (common.json || stage.result.empty() || stage.declaration->hints.quiet || stage.result[0].first == "value")
      continue;
    if (stage.declaration->hints.reports_only) {
      Facts known = stage.result;
      std::erase_if(known, [](const auto& fact) {
        const auto* const list = std::get_if<FactList>(&fact.second);
        return list != nullptr ? std::ranges::all_of(list->items, [](const Fact& item) { return item == Fact(); })
                               : fact.second == Fact();
      });
      console.print(to_text(known));
      for (const auto& [key, fact] : known) {
        if (const auto* const records = std::get_if<Records>(&fact)) console.print(to_table(*records));
      }
      continue;
    }
    std::vector<std::string> parts;
    for (const auto& [key, fact] : stage.result) {
      if (const auto* const records = std::get_if<Records>(&fact);
          records != nullptr && stage.declaration->hints.runs_user_code) {
        if (!common.quiet) console.print_aside(to_table(*records));
        continue;
      }
      // Errors and residuals need few digits, but a threshold may be typed in again.
      const bool brief = std::holds_alternative<double>(fact) && key != "threshold";
      parts.push_back(key + " " + (brief ? fmt::format("{:.2g}", std::get<double>(fact)) : to_text(fact)));
    }
    console.note(join(parts, ", "));
  }
  if (report.counters.clipped > 0)
    console.detail(fmt::format("clipped {} to the output's range.", counted(report.counters.clipped, "value")));
  if (common.timing && !session.report_aside) console.print_aside(timing_text(report));
}

void run_and_report(Session& session, const Chain& chain, const Words& paths, const CommonOptions& common,
                    Timeline* timeline) {
  NoteTaker log(session.console);
  Report report{.counters = {.timeline = timeline}};
  const auto report_json = [&] {
    Json json = to_json(report, paths, log.notes());
    if (!report.stages.empty()) json["warm"] = session.warm;
    return json;
  };
  try {
    run_chain(session, chain, paths, common, log, report);
  } catch (...) {
    if (!common.json) throw;
    if (!report.written) report.outputs.clear();
    Json json = report_json();
    json["error"] = to_json(current_error());
    print_report(session, json);
    throw;
  }
  tell(session, common, report);
  if (common.json) print_report(session, report_json());
}

Words paths_of(const Chain& chain) {
  Words paths;
  for (const Chain::Destination& destination : chain.destinations) paths.push_back(destination.path);
  return paths;
}

// Frames go to numbered files, or one after another to standard output.
void run_frames(Session& session, const Chain& chain, Index frames, CommonOptions& common, Timeline* timeline) {
  constexpr std::string_view kField = "{index}";
  for (const std::string& path : paths_of(chain)) {
    if (path.find(kField) == std::string::npos && (path != "-" || !common.output_settings.format))
      refuse("frames need numbered files, as in -o 'zoom{{index}}.png', or a stream, as in -o - --format raw.");
  }
  for (Index frame = 0; frame < frames; ++frame) {
    Words paths = paths_of(chain);
    for (std::string& path : paths) {
      if (const size_t field = path.find(kField); field != std::string::npos)
        path.replace(field, kField.size(),
                     fmt::format("{:0{}}", frame, std::max<size_t>(4, std::to_string(frames - 1).size())));
    }
    common.settings.frame = frame;
    session.reported = false;
    run_and_report(session, chain, paths, common, timeline);
  }
}

void require_own_side_files(const Chain& chain, const CommonOptions& common, const Job& job) {
  std::vector<SideFile> sides{{"--trace", common.trace}};
  for (const Directions& directions : chain.directions) sides.push_back({"--history", directions.history});
  std::erase_if(sides, [](const SideFile& side) { return side.path.empty(); });
  std::vector<FileRead> read = chain.texts;
  for (const Chain::File& file : chain.files) read.push_back({io::split_part(file.word, job).first});
  require_own_files(sides, read, paths_of(chain), job);
}

}  // namespace

void compute(Session& session, const Words& words) {
  CommonOptions common(session);
  const Chain chain = parse_chain(session, words, common);
  if (std::ranges::any_of(chain.directions, &Directions::only_resolves)) {
    if (chain.writes_files()) refuse("--check runs nothing, so -o would have nothing to hold.");
    session.console.note("it compiles.");
    if (common.json) print_report(session, start_report(chain.graph.stages.back().declaration->name));
    return;
  }
  if (!chain.writes_files() && common.output_settings.format)
    refuse("--format needs -o. For standard output, write -o -.");
  require_own_side_files(chain, common, session.job);
  if (const bool emits = std::ranges::any_of(chain.directions, &Directions::emits_code); emits || common.explain) {
    std::vector<FileRead> read;
    return (emits ? emit_code : explain)(session, chain, common,
                                         open_files(session, chain, common, session.console, read));
  }
  const auto sequence =
      std::ranges::find_if(chain.directions, [](const Directions& one) { return one.frames.has_value(); });
  traced(session, common.trace, [&](Timeline* timeline) {
    if (sequence != chain.directions.end()) return run_frames(session, chain, *sequence->frames, common, timeline);
    run_and_report(session, chain, paths_of(chain), common, timeline);
  });
}

}  // namespace gpukit
