// The options that belong to a whole chain: those of any job, and those that only a command line has.
#pragma once

#include "cmd/usage.hpp"
#include "lib/front/job_options.hpp"

namespace gpukit {

struct CommonOptions : JobOptions {
  explicit CommonOptions(const Session& session);

  void declare(Options& options);
  void declare_output(Options& options);

  [[nodiscard]] std::shared_ptr<Operand> open(Session& session, const std::string& path, const InputUse& use, Log& log,
                                              std::vector<FileRead>& read) const;

  // Call once they are set. `report_aside` says that standard output carries a result.
  void apply(Session& session, bool report_aside) const;

  Words outputs;  // as typed
  std::string trace;
  bool explain = false;
  bool json = false;
  bool timing = false;
  bool quiet = false;
  bool verbose = false;
};

}  // namespace gpukit
