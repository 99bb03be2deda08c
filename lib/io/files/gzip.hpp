#pragma once

#include "lib/io/files/input_file.hpp"

struct z_stream_s;  // NOLINT(readability-identifier-naming): zlib's name

namespace gpukit::io {

inline bool is_gzip(std::string_view head) { return head.starts_with("\x1f\x8b"); }

inline bool asks_for_gzip(std::string_view name) { return name.ends_with(".gz") || name.ends_with(".GZ"); }

// Unpacks a zlib stream, or all members of a gzip file, that lies in `file` from `begin` to `end`.
class Inflater {
 public:
  Inflater(const InputFile& file, Index begin, Index end);

  // Returns how much it gave, which is less than asked for only at the end. The checksum has held by then.
  Index read(std::span<std::byte> bytes);

  // Where in the file it stands.
  [[nodiscard]] Index position() const;

 private:
  bool refill();

  const InputFile* file_;
  Index next_;
  Index end_;
  bool finished_ = false;
  std::string input_;
  std::shared_ptr<z_stream_s> stream_;
};

InputFile gunzip(const InputFile& file, const InputFile::Screen& screen, const Workers& workers);

// One member, of less than 4 GiB. Members that follow each other make a valid file.
std::string gzip(std::string_view bytes);

}  // namespace gpukit::io
