// The scans of a baseline file, made ready for the card on the host. Most files have one. Some give the colours theirs.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "kernels/jpeg/find_blocks.hpp"
#include "lib/io/jpeg/libjpeg.hpp"

namespace gpukit::jpeg {

struct CodedScan {
  // A component's blocks in each unit.
  struct Member {
    int component;
    int columns;
    int rows;
  };

  static constexpr size_t kBitsAt = sizeof(DecodingTables);

  std::vector<Member> members;
  Index unit_columns = 0;
  Index units = 0;
  Index interval_units = 0;
  bool codes_alike = false;  // it has several members, and nothing in the codes tells one from another

  std::string parcel;  // what goes to the card, in one piece: the tables, the coded bits and their parts
  size_t parts_at = 0;
  Index parts = 0;
};

// `header` has just been read from `file`. Empty unless each component is in just one scan, and all markers are in
// their places.
std::vector<CodedScan> read_scans(std::string_view file, const jpeg_decompress_struct& header);

}  // namespace gpukit::jpeg
