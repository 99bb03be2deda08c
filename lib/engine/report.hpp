// What happened. It is filled in as the job goes, so a failed job has one too.
#pragma once

#include "lib/engine/timeline.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

// Seconds by phase, and arrays or tiles moved to and from the GPU. Phases may overlap.
struct RunCounters {
  double startup = 0;
  double read = 0;
  double upload = 0;
  double compute = 0;
  double download = 0;
  double write = 0;
  Index uploads = 0;
  Index downloads = 0;
  Index clipped = 0;
  Index decoded = 0;  // pictures, by the card
  Index encoded = 0;
  Timeline* timeline = nullptr;  // if one is kept

  void add(const RunCounters& other) {
    startup += other.startup;
    read += other.read;
    upload += other.upload;
    compute += other.compute;
    download += other.download;
    write += other.write;
    uploads += other.uploads;
    downloads += other.downloads;
    clipped += other.clipped;
    decoded += other.decoded;
    encoded += other.encoded;
  }
};

// A span whose time counts towards a phase.
class Phase {
 public:
  Phase(RunCounters& counters, double RunCounters::* phase, std::string_view name)
      : span_(counters.timeline, name), charge_(counters.*phase) {}

 private:
  Span span_;
  Charge charge_;
};

struct StageReport {
  const Declaration* declaration = nullptr;
  const Variant* variant = nullptr;
  std::string reason;
  double bytes = 0;  // of inputs and output
  double flops = 0;  // 0 where they cannot be counted in advance
  double compute = 0;
  Index pieces = 1;  // the tiles in which it ran
  Facts result;
  CheckTotal checks;
  Index clipped = 0;
  std::string shortfall;  // why the result, which is written all the same, is not good
};

// One array that was written or, without a sink, only computed.
struct OutputReport {
  size_t output = 0;  // its place among the job's outputs
  Spec spec;          // as stored
  Index clipped = 0;  // by its sink, and by the stages that led to it
};

struct Report {
  std::vector<StageReport> stages;
  std::string device;  // empty if no GPU took part
  int device_index = -1;
  std::vector<OutputReport> outputs;
  bool written = false;
  RunCounters counters;
  double total = 0;
};

}  // namespace gpukit
