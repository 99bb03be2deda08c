// --gather: the results of all inputs in one file.
#pragma once

#include <map>
#include <mutex>

#include "cmd/chain.hpp"
#include "lib/system/scratch_file.hpp"

namespace gpukit::batch {

// Results wait in a temporary file, so together they may be larger than memory. Safe for any number of lanes.
class Gatherer {
 public:
  explicit Gatherer(const std::string& scratch_folder) : file_(scratch_folder) {}

  // For the input at this position of the batch.
  std::unique_ptr<Sink> sink_for(Index position, const std::string& input);

  // Arrays are stacked along a new first axis. Tables are joined, and each row is named after its input.
  void write(Session& session, const std::string& path, const CommonOptions& common) const;

 private:
  class PartSink;
  struct Part {
    std::string input;
    Spec spec;
    Index offset;  // in the temporary file
  };

  void require_same_meaning(const std::string& input, const Spec& spec);
  Index add(Index position, const std::string& input, const Spec& spec);
  [[nodiscard]] Spec joined_spec() const;

  ScratchFile file_;
  std::mutex mutex_;
  std::map<Index, Part> parts_;  // by position
  Request kinds_;                // the first part of each meaning, which stands for all that are like it
  Index end_ = 0;
};

}  // namespace gpukit::batch
