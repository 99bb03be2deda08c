#pragma once

#include <functional>
#include <span>

#include "kernels/common/portable.hpp"
#include "lib/io/descriptor.hpp"

namespace gpukit::io {

// A file's bytes. A plain file is read on demand; a pipe, or a gzipped file, is taken into memory at once.
class InputFile {
 public:
  // "-" is the job's standard input.
  InputFile(const std::string& path, const Job& job, bool unzip);

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Index size() const { return size_; }

  // Callable from many threads. Throws if the file ends first.
  void read(Index offset, std::span<std::byte> bytes) const;

  // Up to `count` bytes from the start.
  [[nodiscard]] std::string head(Index count) const;

  // Everything, kept in memory from then on.
  std::string_view contents();

  void prefetch(const std::function<bool()>& wanted) const;

  // Throws a file error that says "<name> <what>".
  [[noreturn]] void reject(std::string_view what) const;

 private:
  std::string name_;
  Descriptor descriptor_;  // closed once the bytes are in memory
  std::string bytes_;
  Index size_ = 0;
};

}  // namespace gpukit::io
