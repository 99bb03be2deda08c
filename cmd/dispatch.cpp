// From a command line to its command, and from its failure to a message and an exit code.
#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "cmd/reports.hpp"
#include "cmd/usage.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

constexpr std::array kCommands{&kBatch,  &kWarm,        &kDevinfo,       &kBandwidth,
                               &kDoctor, &kDeviceQuery, &kBandwidthTest, &kBench};

std::string overview() {
  std::string text =
      "Usage: gpukit COMMAND [INPUT...] [OPTIONS] [then COMMAND [OPTIONS]]... [-o OUTPUT]\n\nA GPU behind shell "
      "commands.\n";
  for (const Topic& topic : make_topics()) {
    text += fmt::format("\n{}:\n", topic.heading);
    for (const Declaration& each : topic.operations) text += help_row(std::string(each.name), each.summary);
  }
  for (const Command* command : kCommands) {
    if (command == &kBatch) text += "\nMany jobs:\n";
    if (command == &kDevinfo) text += "\nChecking GPUs:\n";
    text += help_row(std::string(command->name), command->summary);
  }
  return text + "\ngpukit COMMAND --help gives a command's options. gpukit --version gives the version.\n";
}

void dispatch(Session& session, const Words& words) {
  if (words.empty()) {
    session.console.print_aside(overview() + "\n");
    refuse("a command is needed.");
  }
  const std::string& name = words[0];
  if (name == "help" && words.size() > 1) return dispatch(session, {words[1], "--help"});
  if (name == "help" || name == "--help" || name == "-h") throw HelpText{overview()};
  if (name == "--version") throw HelpText{version_text()};
  const auto* const command = std::ranges::find(kCommands, name, &Command::name);
  if (command == kCommands.end() && std::ranges::count(session.catalogue, name, &Declaration::name) == 0) {
    Words names{"--help", "--version"};
    for (const Declaration& declaration : session.catalogue) names.emplace_back(declaration.name);
    for (const Command* each : kCommands) names.emplace_back(each->name);
    if (name.starts_with('-') && suggestion(name, names).empty())
      refuse("options such as {} go after the command. gpukit --help lists the commands.", name);
    refuse("there is no command '{}'.{} gpukit --help lists them.", name, suggestion(name, names));
  }
  session.console.set_command(name);
  if (command == kCommands.end()) return compute(session, words);
  (*command)->run(session, {words.begin() + 1, words.end()});
}

// A failure may come before the options are parsed, so the words themselves say whether and where to report it.
void report_failure(Session& session, const Words& words, const Error& error) {
  if (std::ranges::count(words, "--json") > 0 && !session.reported) {
    session.report_aside = !std::ranges::search(words, std::array{"-o", "-"}).empty();
    if (session.report_aside) session.console.set_verbosity(Verbosity::kSilent);
    try {
      print_report(session, {{"schema", 1}, {"error", to_json(error)}});
    } catch (const Error& closed) {
      session.console.detail(closed.what());
    }
  }
  if (error.kind() != ErrorKind::kInterrupted) session.console.error(error.what(), error.quotation());
}

int exit_code(ErrorKind kind) {
  switch (kind) {
    case ErrorKind::kUsage: return 2;
    case ErrorKind::kAnswer: return 3;
    case ErrorKind::kNoGpu: return 4;
    default: return 1;
  }
}

}  // namespace

int run_command(Runtime& runtime, const Catalogue& catalogue, Job& job, const Words& words) {
  Console console(job);
  Session session{runtime, catalogue, job, console, job.caller != 0};
  try {
    try {
      dispatch(session, words);
    } catch (const HelpText& help) {
      console.print(help.text);
    }
    return 0;
  } catch (...) {
    const Error error = current_error();
    report_failure(session, words, error);
    return exit_code(error.kind());
  }
}

}  // namespace gpukit
