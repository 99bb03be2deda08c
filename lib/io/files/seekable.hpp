#pragma once

#include <exception>

#include "lib/io/files/input_file.hpp"
#include "lib/io/files/spool.hpp"

namespace gpukit::io {

// A file with a position, for the callbacks of C libraries. Those return -1 in place of throwing, and rethrow() then
// gives the cause. An output that cannot seek is gathered in memory until finish().
class Seekable {
 public:
  // Bytes that are read in place of the file's own, to mend or redirect a header.
  struct Patch {
    Index offset;
    std::string bytes;
  };

  explicit Seekable(const InputFile& input, std::vector<Patch> patches = {})
      : input_(&input), patches_(std::move(patches)), size_(input.size()) {}
  explicit Seekable(OutputFile& output) : output_(&output) {}
  explicit Seekable(const Spool& output) : spool_(&output) {}  // only for writing, and its owner finishes it

  static Seekable& of(void* pointer) { return *static_cast<Seekable*>(pointer); }

  Index read(void* bytes, Index count) noexcept;
  Index write(const void* bytes, Index count) noexcept;
  Index seek(Index offset, int whence) noexcept;
  [[nodiscard]] Index position() const { return position_; }
  [[nodiscard]] Index size() const { return size_; }

  void rethrow() const;
  void finish();

 private:
  const InputFile* input_ = nullptr;
  std::vector<Patch> patches_;
  OutputFile* output_ = nullptr;
  const Spool* spool_ = nullptr;
  std::string gathered_;
  Index position_ = 0;
  Index size_ = 0;
  std::exception_ptr failure_;
};

}  // namespace gpukit::io
