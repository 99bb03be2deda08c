// The formats that are written, and what each can hold.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

enum class Holds : std::uint8_t { kArray, kMatrix, kPicture, kSound };  // a matrix has at most two axes

enum class Samples : std::uint8_t { kByte, kByteOrWord, kFloat, kAny };

struct Format {
  std::string_view title;
  Writer* write;
  Holds holds = Holds::kArray;
  bool sparse = false;

  // Of a picture format:
  Samples samples = Samples::kByte;
  std::string_view channels;  // the numbers that it can have, as digits; empty for any
  bool keeps_tags = false;    // the ICC profile and the resolution
  Index longest_side = INT32_MAX;
  Index most_samples = INT64_MAX;
};

}  // namespace gpukit::io
