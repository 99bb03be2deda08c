#pragma once

#include "lib/engine/allowance.hpp"
#include "lib/engine/plan.hpp"
#include "lib/engine/runtime.hpp"

namespace gpukit {

// One stage of one job: places its inputs, runs the first variant that takes them, whole or in pieces, and verifies it.
struct StageRun {
  const Stage& stage;
  PlannedStage& planned;
  const std::vector<std::shared_ptr<Operand>>& inputs;
  const Settings& settings;
  const Workspace& workspace;  // the card's, if the job has one
  Runtime& runtime;
  Allowance& allowance;
  Sink* sink;  // given to the last stage only
  StageReport& report;
  Tally& tally;

  // Null if the stage has no output, or has streamed it into the sink.
  SharedArray run();

 private:
  SharedArray attempt(const Variant& variant);
  void decode_together();
  SharedArray run_whole(const Variant& variant, const Workspace& place);
  SharedArray run_in_pieces(const Variant& variant);
  void run_in_bands(const Variant& variant, const Workspace& place, const Sink::BandWriter& write);
  [[nodiscard]] std::vector<Share> other_cards(std::vector<Shelf<Stream>::Lease>& streams);
  [[nodiscard]] std::vector<std::string> names() const;
  void verify(const SharedArray& raw);
};

}  // namespace gpukit
