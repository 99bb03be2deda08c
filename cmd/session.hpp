// The commands, and what each is given. A command throws an Error or returns; it never ends the process.
#pragma once

#include <functional>

#include "cmd/console.hpp"
#include "lib/engine/runtime.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

using Words = std::vector<std::string>;

struct Session {
  Runtime& runtime;
  const Catalogue& catalogue;
  Job& job;
  Console& console;
  bool warm;  // the process will serve more jobs than this one

  bool report_aside = false;  // standard output holds the result, so a JSON report goes to standard error
  bool reported = false;      // the command has given its own report of its failure

  [[nodiscard]] Workers workers(Index threads) const {
    return {runtime.threads(), static_cast<int>(threads), job.cancelled};
  }

  // The number of CPUs that the calling process may use, also under warm.
  [[nodiscard]] Index default_threads() const { return available_threads(job.caller); }
};

// A command that is not an operation. Its words come without its name.
struct Command {
  std::string_view name;
  std::string_view summary;
  void (*run)(Session&, const Words&);
};

extern const Command kDevinfo;
extern const Command kBandwidth;
extern const Command kDoctor;
extern const Command kDeviceQuery;
extern const Command kBandwidthTest;
extern const Command kBench;
extern const Command kBatch;
extern const Command kWarm;

// An operation, or a chain of them. The words start with its name.
void compute(Session& session, const Words& words);

// Runs a command line, reports its failure if it fails, and returns the exit code.
int run_command(Runtime& runtime, const Catalogue& catalogue, Job& job, const Words& words);

}  // namespace gpukit
