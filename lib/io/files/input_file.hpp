#pragma once

#include <functional>
#include <span>

#include "lib/core/memory.hpp"
#include "lib/io/files/descriptor.hpp"
#include "lib/system/threads.hpp"

namespace gpukit::io {

// No deflate stream expands by more.
constexpr double kBestDeflateRatio = 1032;

// A file's bytes. A plain file is read on demand; a pipe, or what an archive holds, is in memory.
class InputFile {
 public:
  // Sees the first bytes of a pipe or a compressed file, and throws if the rest is not worth taking in.
  using Screen = std::function<void(const InputFile& file, std::string_view head)>;
  static constexpr Index kHead = 4096;

  // Without --input-limit, a file may decode to the larger of this and so many times its size.
  static constexpr Index kAlwaysAllowed = Index{16} << 30;
  static constexpr Index kOrdinaryRatio = 100;

  // "-" is the job's standard input. `limit` is --input-limit.
  InputFile(const std::string& path, const Job& job, std::optional<Index> limit, const Screen& screen);

  // A file without bytes that has the name and the limit of a folder of `size` bytes.
  static InputFile standing_for(std::string name, std::optional<Index> limit, Index size);

  // Bytes that were unpacked from this file, and that count against its limit.
  [[nodiscard]] InputFile unpacked(std::string name, std::shared_ptr<std::byte> bytes, Index size) const;
  [[nodiscard]] InputFile unpacked(std::string name, std::string bytes) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] Index size() const { return size_; }

  // Where the same bytes lie on disk; empty if nowhere.
  [[nodiscard]] const std::string& path() const { return path_; }

  // Callable from many threads. Both throw if the file ends first.
  void read(Index offset, std::span<std::byte> bytes) const;
  [[nodiscard]] std::string text(Index offset, Index count) const;

  // Up to `count` bytes from the start.
  [[nodiscard]] std::string head(Index count) const { return text(0, smaller(count, size_)); }

  // Everything, kept in memory from then on.
  std::string_view contents();

  // The bytes from `offset` on without a copy, if they are in memory or too many for it. Otherwise empty.
  [[nodiscard]] Buffer view(Index offset) const;

  void prefetch(const std::function<bool()>& wanted) const;

  // The most that this file may decode to.
  [[nodiscard]] Index limit() const;

  // Call before allocating what a header promises. Refuses `decoded` bytes that pass the limit, and a file that is
  // shorter than the `least_size` in which its format could store them.
  void admit(double decoded, double least_size = 0) const;

  // The same for an array that is read in parts, and so may be larger than memory.
  void admit_parts(double decoded, double least_size = 0) const;

  // Throws a file error that says "<name> <what>".
  [[noreturn]] void reject(std::string_view what) const;

 private:
  InputFile() = default;
  void hold(std::string bytes);
  void set_limit(std::optional<Index> given, Index size);

  std::string name_;
  std::string path_;
  Descriptor descriptor_;  // closed once the bytes are in memory
  std::shared_ptr<std::byte> bytes_;
  Index size_ = 0;
  Index allowed_ = 0;  // by --input-limit
};

}  // namespace gpukit::io
