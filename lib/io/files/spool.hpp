#pragma once

#include "lib/io/files/output_file.hpp"
#include "lib/system/scratch_file.hpp"

namespace gpukit::io {

// An output that takes its bytes in any order. Those for a pipe or a gzipped file wait in a temporary file.
class Spool {
 public:
  Spool(OutputFile& file, const std::string& scratch_folder);

  // Both are callable from many threads.
  void reserve(Index bytes) const;
  void write_at(Index offset, std::string_view bytes) const;

  // The output is the first `size` bytes.
  void finish(Index size, const Workers& workers);

 private:
  OutputFile& file_;
  std::optional<ScratchFile> waiting_;
};

}  // namespace gpukit::io
