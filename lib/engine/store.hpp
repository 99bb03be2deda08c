#pragma once

#include "lib/engine/operand.hpp"
#include "lib/system/scratch_file.hpp"

namespace gpukit {

// Room for a result that is written in tiles and read later: in host memory, or in a temporary file without a name.
struct Store {
  std::shared_ptr<Operand> operand;  // to be read once all is written
  ByteWriter writer;
};

Store store_in_memory(const std::string& name, const Spec& spec, const Workspace& host);
Store store_in_file(const std::string& name, const Spec& spec, const std::string& folder);

// A result whose rows come part by part, and whose length is known only at the end. It waits in a temporary file.
class GrowingStore {
 public:
  GrowingStore(Spec spec, const std::string& folder);

  void append(const Array& rows, const Workspace& host);
  [[nodiscard]] std::shared_ptr<Operand> finish(const std::string& name) const;

 private:
  Spec spec_;  // of what it holds so far
  std::shared_ptr<ScratchFile> file_;
};

}  // namespace gpukit
