// Problems larger than the card, or than --memory-limit: the result is cut into boxes, and each is computed from the
// parts of the inputs that it needs. Two lanes take turns on the link and the processors, so copies overlap compute.
#pragma once

#include "lib/engine/execution.hpp"

namespace gpukit {

struct Streaming {
  const Problem& problem;
  const Variant& variant;
  std::vector<Spec> inputs;  // dense, as the readers give them
  std::vector<ByteReader> readers;
  std::span<const std::string> names;
  DType result_type;
  ByteWriter writer;  // takes its bytes in any order
  Index repeat;

  // Returns the number of pieces. Throws a memory error if even the smallest does not fit in `room` bytes.
  Index run(Index room, const Workspace& workspace, Tally& tally) const;
};

}  // namespace gpukit
