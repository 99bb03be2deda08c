#include "cmd/common_options.hpp"

namespace gpukit {
namespace {

constexpr Index kJobsUnderWarm = 16;  // a guess: enough that opening a library pays

}  // namespace

CommonOptions::CommonOptions(const Session& session) : JobOptions(session.job) {
  settings.threads = session.default_threads();
  settings.jobs = session.warm ? kJobsUnderWarm : 1;
}

void CommonOptions::declare_output(Options& options) {
  options
      .add("-o,--output", "[NAME=]FILE[:PART]",
           "Write the result to FILE; - is standard output. NAME=FILE writes a further result, or one named by --as. "
           "Repeat -o for several outputs. Without it, the result is printed.",
           [this](const std::string& word) { outputs.push_back(word); })
      .repeats = true;
  JobOptions::declare_output(options);
}

void CommonOptions::declare(Options& options) {
  JobOptions::declare(options);
  options.flag("--timing", timing, "Say where the time went, and what ran and why.");
  options.text("--trace", "FILE", trace, "Write a timeline of the phases, as JSON that Perfetto opens.");
  options.flag("--json", json, "Give one JSON report in place of the printed result.");
  options.flag("--explain", explain, "Print the plan, and run nothing.");
  options.flag("-q,--quiet", quiet, "Say nothing but errors.");
  options.flag("-v,--verbose", verbose, "Say more.");
}

void CommonOptions::apply(Session& session, bool report_aside) const {
  session.report_aside = json && report_aside;
  // A report on standard error has to be all that is there; it holds the notes and the error itself.
  session.console.set_verbosity(session.report_aside ? Verbosity::kSilent
                                : quiet              ? Verbosity::kQuiet
                                : verbose            ? Verbosity::kVerbose
                                                     : Verbosity::kNormal);
}

std::shared_ptr<Operand> CommonOptions::open(Session& session, const std::string& path, const InputUse& use, Log& log,
                                             std::vector<FileRead>& read) const {
  const Workspace host{session.workers(settings.threads), &log, &session.runtime.host_memory()};
  return JobOptions::open(path, use, session.job, host, read);
}

}  // namespace gpukit
