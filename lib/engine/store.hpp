#pragma once

#include "lib/engine/operand.hpp"

namespace gpukit {

// Room for a result that is written in tiles and read later: in host memory, or in a temporary file without a name.
struct Store {
  std::shared_ptr<Operand> operand;  // to be read once all is written
  ByteWriter writer;
};

Store store_in_memory(const std::string& name, const Spec& spec, const Workspace& host);
Store store_in_file(const std::string& name, const Spec& spec, const std::string& folder);

}  // namespace gpukit
