// A TIFF file's chain of directories, and tags that libtiff does not know. libtiff takes time that grows with the
// square of the pages to go from one to another, so it is only ever shown one.
#pragma once

#include "lib/io/files/seekable.hpp"

namespace gpukit::io {

class TiffDirectories {
 public:
  struct Tag {
    Index count = 0;  // 0 if there is no such tag
    Index type = 0;
    Index place = 0;  // of its values, if they fit in the entry; otherwise of their offset
  };

  // Refuses a chain that leaves the file or runs in a circle.
  explicit TiffDirectories(const InputFile& file);

  [[nodiscard]] const InputFile& file() const { return file_; }
  [[nodiscard]] Index count() const { return std::ssize(offsets_); }

  // Whether a page is a thumbnail, a level of a pyramid, or a mask.
  [[nodiscard]] bool is_auxiliary(Index page) const;
  [[nodiscard]] bool is_mask(Index page) const;

  [[nodiscard]] Tag tag(Index page, int number) const;
  [[nodiscard]] Index number(Index page, int number) const;                 // 0 if there is no such tag
  [[nodiscard]] std::vector<double> numbers(Index page, int number) const;  // shorts, fractions or doubles
  [[nodiscard]] std::string text(Index page, int number) const;
  [[nodiscard]] Index offset_at(Index place) const;

  // Under this, the page is the file's first.
  [[nodiscard]] Seekable::Patch opening_at(Index page) const;

 private:
  [[nodiscard]] Index number_at(Index place, Index size) const;

  const InputFile& file_;
  bool big_endian_;
  Index word_ = 4;  // the size of an offset: 8 in BigTIFF
  std::vector<Index> offsets_;
};

}  // namespace gpukit::io
