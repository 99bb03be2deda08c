// doctor's second half: verdicts from facts alone.
#pragma once

#include <optional>

#include "lib/core/facts.hpp"

namespace gpukit {

struct Examination {
  Facts machine;  // "ended" says why, if the examination was cut short
  std::vector<Facts> cards;
};

struct Expectations {
  std::optional<Index> gpus;
  std::optional<double> gb_per_s;
  double stress_seconds = 0;
};

enum class Verdict : std::uint8_t { kPassed, kSkipped, kWarning, kFailed };

struct Finding {
  Verdict verdict;
  std::string detail;
  std::string remedy;
  std::string_view cause;  // where CUDA does not start
  std::string_view check;
  std::optional<Index> card;
};

struct Diagnosis {
  std::vector<Finding> findings;
  bool usable = false;  // some GPU could be started
};

Diagnosis diagnose(const Examination& examination, const Expectations& expected);

}  // namespace gpukit
