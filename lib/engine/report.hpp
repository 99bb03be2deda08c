// What happened. It is filled in as the job goes, so a failed job has one too.
#pragma once

#include "lib/core/operation.hpp"
#include "lib/engine/timeline.hpp"

namespace gpukit {

// Seconds by phase, and arrays or pieces moved to and from the GPU. Phases may overlap.
struct Tally {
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

  void add(const Tally& other) {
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
  Phase(Tally& tally, double Tally::* phase, std::string_view name)
      : span_(tally.timeline, name), charge_(tally.*phase) {}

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
  Index pieces = 1;  // more if it was streamed through the card
  Facts result;
  std::optional<Check> check;
  std::string shortfall;  // why the result, which is written all the same, is not good
};

struct Report {
  std::vector<StageReport> stages;
  std::string device;  // empty if no GPU took part
  int device_index = -1;
  std::optional<Spec> output;
  bool written = false;
  Tally tally;
  double total = 0;
};

}  // namespace gpukit
