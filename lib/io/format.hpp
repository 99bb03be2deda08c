// The formats that are written, and what each can hold.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

enum class Holds : std::uint8_t { kArray, kMatrix, kPicture, kRecording };  // a matrix has at most two axes

enum class Samples : std::uint8_t { kByte, kByteOrWord, kFloat, kAny };

struct Format {
  std::string_view title;
  Writer* write = nullptr;    // takes a whole array
  Beginner* begin = nullptr;  // takes one in parts
  Acceptor* accept = nullptr;
  Holds holds = Holds::kArray;
  bool sparse = false;
  bool several = false;    // it holds more than one array
  bool amendable = false;  // FILE:PART puts an array into a file that keeps the rest

  // What --compress and --chunks may ask for.
  bool deflate = false;
  bool zstd = false;
  bool chunks = false;

  bool keeps_fields = false;  // the names of a structured array's columns
  bool keeps_row_names = false;
  bool keeps_spacing = false;
  std::string_view coordinates_title;  // as in the FileHeader of its own kind

  // Of a picture format:
  Samples samples = Samples::kByte;
  std::string_view channels;  // the numbers that it can have, as digits; empty for any
  bool keeps_tags = false;    // the ICC profile and the resolution
  Index longest_side = INT32_MAX;
  Index most_samples = INT64_MAX;
};

// Those that a sink treats apart.
extern const Format kNpz, kMat, kMat73, kHdf5, kZarr, kPng, kJpeg, kSvg;

}  // namespace gpukit::io
