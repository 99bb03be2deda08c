#include "lib/engine/store.hpp"

#include "lib/engine/transfer.hpp"
#include "lib/system/scratch_file.hpp"

namespace gpukit {

Store store_in_memory(const std::string& name, const Spec& spec, const Workspace& host) {
  const auto array = std::make_shared<Array>(host.allocate(spec));
  return {std::make_shared<Operand>(name, array), writer_of(*array)};
}

Store store_in_file(const std::string& name, const Spec& spec, const std::string& folder) {
  const auto file = std::make_shared<ScratchFile>(folder);
  const ByteReader reader = [file](Index offset, std::span<std::byte> bytes) { file->read(offset, bytes); };
  return {std::make_shared<Operand>(name, source_of(spec, reader)),
          [file](Index offset, std::span<const std::byte> bytes) { file->write(offset, bytes); }};
}

}  // namespace gpukit
