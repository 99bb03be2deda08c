// A chain of operations as it is typed.
#pragma once

#include "cmd/usage.hpp"
#include "lib/engine/plan.hpp"
#include "lib/io/sinks.hpp"
#include "lib/io/sources.hpp"

namespace gpukit {

// The options that belong to a whole chain.
struct CommonOptions {
  explicit CommonOptions(const Session& session);

  void declare(Options& options);
  void declare_input(Options& options);
  void declare_output(Options& options);

  // Call once they are set.
  void apply(Session& session) const;

  [[nodiscard]] std::shared_ptr<Operand> open(Session& session, const std::string& path, Log& log) const;

  Settings settings;
  std::optional<std::string> output;
  io::OutputSettings output_settings;
  io::InputSettings input_settings;
  std::string trace;
  bool backend_given = false;
  bool json = false;
  bool timing = false;
  bool quiet = false;
  bool verbose = false;
};

// With `fed`, the first stage too takes an input that is not written out, as in a batch.
Chain parse_chain(Session& session, const Words& words, CommonOptions& common, bool fed = false);

// Opens every file that the chain names. A file named twice is opened, and moved, once.
Operands open_operands(Session& session, const Chain& chain, const CommonOptions& common, Log& log);

// Refuses -o for a chain that ends in a report.
void require_output_fits(const Chain& chain, const CommonOptions& common);

}  // namespace gpukit
