// One operation or chain, from files to a file.
#include "cmd/command_line.hpp"
#include "cmd/history.hpp"
#include "cmd/reports.hpp"
#include "cmd/trace.hpp"
#include "lib/engine/runner.hpp"

namespace gpukit {
namespace {

void run_chain(Session& session, const Chain& chain, const CommonOptions& common, Log& log, Report& report) {
  const Charge total(report.total);
  Allowance allowance(common.settings.memory_limit, 1);
  if (common.output) io::choose_format(*common.output, common.output_settings);
  Operands operands = [&] {
    const Phase phase(report.tally, &Tally::read, "open");
    return open_operands(session, chain, common, log);
  }();
  std::unique_ptr<Sink> sink;
  if (common.output) {
    sink = io::open_sink(*common.output, common.output_settings, session.job);
  } else if (!common.json && !chain.back().declaration->reports_only) {
    sink = io::open_printer(session.job);
  }
  // A history is written even if its stage fails.
  std::map<size_t, io::OutputFile> histories;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (const std::string path = chain[i].operation->history_path(); !path.empty())
      histories.try_emplace(i, path, session.job);
  }
  const auto write_histories = [&] {
    for (auto& [stage, file] : histories) {
      if (stage < report.stages.size()) write_history(report.stages[stage].result, file);
    }
  };
  try {
    Runner(session.runtime, chain, common.settings, allowance, session.workers(common.settings.threads))
        .run(std::move(operands), sink.get(), log, report);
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
    if (stage.check)
      console.note(fmt::format("verified{}: the error is {:.2g}, where {:.2g} is allowed.",
                               report.stages.size() > 1 ? fmt::format(" {}", name) : "", stage.check->error,
                               stage.check->tolerance));
    if (common.json || stage.result.empty() || stage.declaration->quiet || stage.result[0].first == "value") continue;
    if (stage.declaration->reports_only) {
      Facts known = stage.result;
      std::erase_if(known, [](const auto& fact) { return std::holds_alternative<std::monostate>(fact.second); });
      console.print(to_text(known));
      continue;
    }
    std::vector<std::string> parts;
    for (const auto& [key, fact] : stage.result) {
      if (const auto* const records = std::get_if<Records>(&fact);
          records != nullptr && stage.declaration->runs_user_code) {
        if (!common.quiet) console.print_aside(to_table(*records));
        continue;
      }
      parts.push_back(
          key + " " +
          (std::holds_alternative<double>(fact) ? fmt::format("{:.2g}", std::get<double>(fact)) : to_text(fact)));
    }
    console.note(join(parts, ", "));
  }
  if (report.tally.clipped > 0)
    console.detail(fmt::format("{} value(s) were clipped to the output's range.", report.tally.clipped));
  if (common.timing && !session.report_aside) console.print_aside(timing_text(report));
}

void run_and_report(Session& session, const Chain& chain, const CommonOptions& common, Timeline* timeline) {
  NoteTaker log(session.console);
  Report report{.tally = {.timeline = timeline}};
  const auto report_json = [&] {
    Json json = to_json(report, common.output, log.notes());
    if (!report.stages.empty()) json["warm"] = session.warm;
    return json;
  };
  try {
    run_chain(session, chain, common, log, report);
  } catch (...) {
    if (!common.json) throw;
    if (!report.written) report.output.reset();
    Json json = report_json();
    json["error"] = to_json(current_error());
    print_report(session, json);
    throw;
  }
  tell(session, common, report);
  if (common.json) print_report(session, report_json());
}

// Frames go to numbered files, or one after another to standard output.
void run_frames(Session& session, const Chain& chain, Index frames, CommonOptions& common, Timeline* timeline) {
  constexpr std::string_view kField = "{index}";
  const std::string name = common.output.value_or("");
  const size_t field = name.find(kField);
  if (field == std::string::npos && (name != "-" || !common.output_settings.format))
    refuse("frames need numbered files, as in -o 'zoom{{index}}.png', or a stream, as in -o - --format raw.");
  for (Index frame = 0; frame < frames; ++frame) {
    if (field != std::string::npos)
      common.output = std::string(name).replace(
          field, kField.size(), fmt::format("{:0{}}", frame, std::max<size_t>(4, std::to_string(frames - 1).size())));
    chain[0].operation->select_frame(frame);
    session.reported = false;
    run_and_report(session, chain, common, timeline);
  }
}

// The inputs' headers decide what the code is.
void list_code(Session& session, const Chain& chain, const CommonOptions& common) {
  const Plan plan(chain, open_operands(session, chain, common, session.console), {});
  std::string text;
  for (size_t i = 0; i < chain.size(); ++i) {
    if (i < plan.stages.size()) text += plan.stages[i].problem->listing;
    if (i >= plan.stages.size() && chain[i].operation->lists())
      refuse("--emit needs the shapes, but that of {} depends on its values.",
             result_name(chain[plan.stages.size() - 1]));
  }
  if (common.json && !common.output)
    return print_report(session,
                        {{"schema", 1}, {"command", chain.back().declaration->name}, {"result", {{"code", text}}}});
  io::OutputFile file(common.output.value_or("-"), session.job);
  file.append(text);
  file.commit();
}

}  // namespace

void compute(Session& session, const Words& words) {
  CommonOptions common(session);
  const Chain chain = parse_chain(session, words, common);
  require_output_fits(chain, common);
  if (!common.output && common.output_settings.format) refuse("--format needs -o. For standard output, write -o -.");
  if (std::ranges::any_of(chain, [](const Stage& stage) { return stage.operation->lists(); })) {
    if (common.output && !common.output->ends_with(".cu") && !common.output->ends_with(".ptx") && *common.output != "-")
      refuse("--emit writes code in place of the result, so -o must end in .cu or .ptx, or be left out.");
    return list_code(session, chain, common);
  }
  traced(session, common.trace, [&](Timeline* timeline) {
    if (const auto frames = chain[0].operation->frames()) return run_frames(session, chain, *frames, common, timeline);
    run_and_report(session, chain, common, timeline);
  });
}

}  // namespace gpukit
