// Runs an operation's sample jobs through the engine, variant by variant.
#pragma once

#include <map>
#include <set>

#include "cmd/chain.hpp"
#include "lib/engine/memory_quota.hpp"

namespace gpukit::bench {

// One variant at one size. Times are in seconds.
struct Rung {
  const Variant* variant;
  Index size;
  std::string refusal;  // then it has not run
  double compute = 0;
  double transfers = 0;
  double startup = 0;  // of the card and of the variant's library, as a process of its own would pay them
  double bytes = 0;
  double flops = 0;  // 0 if they cannot be counted
  double error = 0;
};

class Ladder {
 public:
  // `card_start` is empty if there is no GPU.
  Ladder(Session& session, Settings settings, std::optional<double> card_start)
      : session_(session), settings_(std::move(settings)), card_start_(card_start), quota_({}, 1) {}

  // Leaves out the variants that took too long on a smaller size.
  std::vector<Rung> climb(const Declaration& declaration, Index size);

 private:
  SharedArray execute(const Words& words, const Variant* variant, const std::vector<SharedArray>& inputs,
                      Settings settings, Report& report);
  std::string refusal(const Words& words, const Variant& variant, const std::vector<SharedArray>& inputs);

  Session& session_;
  Settings settings_;
  std::optional<double> card_start_;
  MemoryQuota quota_;
  std::set<const Variant*> slow_;
  std::map<Library, double> library_start_;
};

}  // namespace gpukit::bench
