// The host's part of the GPU's deflate: from each band's counts to its Huffman code and its place in the zlib stream.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/codec/deflate.hpp"

namespace gpukit {

class DeflateLayout {
 public:
  // `total` is the number of bytes that were counted.
  DeflateLayout(std::span<const BandCounts> counts, Index total);

  [[nodiscard]] const std::vector<BandCode>& bands() const { return bands_; }
  [[nodiscard]] Index bytes() const { return divide_up(position_, 8); }

  // Adds the headers, the ends of blocks and the checksum to a stream that has only the symbols' bits.
  void complete(std::string& stream) const;

 private:
  void add_band(const BandCounts& counts, bool last);
  void put(unsigned value, unsigned bits);

  struct Bits {
    Index position;
    unsigned value;
  };

  std::vector<BandCode> bands_;
  std::vector<Bits> framing_;
  Index position_ = 0;  // in bits
};

}  // namespace gpukit
