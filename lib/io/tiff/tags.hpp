// The tags of a TIFF directory that is to be written.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "kernels/common/portable.hpp"

namespace gpukit::io {

class TiffTags {
 public:
  void set_shorts(int tag, const std::vector<Index>& values);
  void set_long(int tag, Index value);
  void set_offsets(int tag, const std::vector<Index>& values, bool big);  // of 64 bits in BigTIFF
  void set_doubles(int tag, const std::vector<double>& values);
  void set_fraction(int tag, double value);
  void set_text(int tag, const std::string& text);
  void set_bytes(int tag, const std::string& bytes);

  // The directory as it stands at `offset`, followed by the values that its entries have no room for. Unless it is the
  // last, it points to the first byte after those.
  [[nodiscard]] std::string directory(Index offset, bool big, bool last) const;

 private:
  struct Entry {
    int type;
    size_t count;
    std::string bytes;
  };

  std::map<int, Entry> entries_;  // a directory has them in the order of their tags
};

}  // namespace gpukit::io
