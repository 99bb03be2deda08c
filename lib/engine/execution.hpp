// One step on arrays that are in place, with the type conversions before and after it.
#pragma once

#include "lib/engine/operand.hpp"

namespace gpukit {

struct Execution {
  const Problem& problem;
  const Step& step;
  std::span<const std::string> names;
  DType result_type;  // unused if the problem has no output
  Index repeat;
  std::span<const OtherCard> other_cards = {};
  std::function<std::optional<Array>(size_t result, const Spec&)> place_for = {};  // as a Sink's; 0 is the main result

  struct Outcome {
    SharedArray raw;  // the main result, as the step left it
    SharedArray result;
    std::vector<SharedArray> further;  // null for those that are not wanted
  };

  // Adds to the counters of compute time and of clipped values.
  Outcome run(const std::vector<SharedArray>& inputs, const Workspace& workspace, StepResult& told,
              RunCounters& counters) const;

  // Compares an outcome with the problem's reference. The arrays may be anywhere.
  [[nodiscard]] Check check(std::vector<SharedArray> originals, const Outcome& outcome, const Workspace& host) const;
};

// Adds a check to a stage's report, and fails if it did not pass.
void record_check(const Check& check, Index elements, StageReport& report);

// The bytes of the arrays that an execution holds at once, for inputs of these types. Scratch comes on top.
Index resident_bytes(const Problem& problem, const std::vector<DType>& input_types, DType result_type);

}  // namespace gpukit
