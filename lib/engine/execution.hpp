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
  std::span<const Share> others = {};
  Leeway* leeway = nullptr;

  struct Outcome {
    SharedArray raw;  // as the step left it
    SharedArray result;
  };

  // Adds to the tally's compute and clipped.
  Outcome run(const std::vector<SharedArray>& inputs, const Workspace& workspace, Facts& facts, Tally& tally) const;
};

// The bytes of the arrays that an execution holds at once, for inputs of these types. Scratch comes on top.
Index resident_bytes(const Problem& problem, const std::vector<DType>& input_types, DType result_type);

}  // namespace gpukit
