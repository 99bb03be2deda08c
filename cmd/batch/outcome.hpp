#pragma once

#include "lib/engine/report.hpp"

namespace gpukit::batch {

// What became of one input.
struct Outcome {
  Index index = 0;
  std::string input;
  std::vector<std::string> paths;  // one for each output; empty for one that goes to no file of its own
  bool gathered = false;
  bool skipped = false;
  std::optional<Error> error;
  Report report;
  std::vector<std::string> notes;

  [[nodiscard]] bool has_file() const { return !paths.empty() && !paths[0].empty(); }
  [[nodiscard]] const char* status() const { return error ? "failed" : skipped ? "skipped" : "done"; }
};

}  // namespace gpukit::batch
