// What an array's values mean. Operations pass on the parts that still hold for their result.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/dtype.hpp"

namespace gpukit {

// Pixels an inch; 0 if unknown.
struct Resolution {
  double x = 0;
  double y = 0;

  [[nodiscard]] bool known() const { return x > 0 && y > 0 && x < 1e7 && y < 1e7; }
  bool operator==(const Resolution&) const = default;
};

// One number in each element of a .npy file.
struct Field {
  std::string name;
  char kind = 0;  // NumPy's letter
  Index size = 0;
  Index offset = 0;
  bool big_endian = false;

  bool operator==(const Field&) const = default;
};

// The elements of a structured array, which is read as a table with a column for each field.
struct Record {
  std::string description;  // NumPy's; empty if fields had to be left out
  Index size = 0;
  std::vector<Field> fields;

  bool operator==(const Record&) const = default;
};

// How a file held the values. It ends with the first stage that changes them, but for `record`, which an
// operation that only moves whole records may keep.
struct Origin {
  std::string_view format;
  Index pages = 1;
  int sound_bits = 0;  // of integer samples
  std::optional<Record> record;

  bool operator==(const Origin&) const = default;
};

// One of several results, which travel together as one array of bytes.
struct Part {
  DType dtype = DType::kFloat32;
  std::vector<Index> shape;
  std::optional<Record> record;
  Index offset = 0;

  bool operator==(const Part&) const = default;
};

// How to label frequencies x frames in a picture.
struct Chart {
  double first_sample = 0;  // the middle of the first frame
  Index hop = 1;
  Index length = 1;
  Index sample_rate = 0;   // 0 if unknown
  bool two_sided = false;  // the later rows are negative frequencies
  std::string_view quantity;
  bool decibels = false;
  bool shows_peaks = false;

  bool operator==(const Chart&) const = default;
};

struct Metadata {
  bool picture = false;            // the first two axes are spatial, a third is colour...
  bool alpha = false;              // ...and its last channel is opacity, not premultiplied
  bool stack = false;              // the first axis counts pictures
  std::optional<DType> depth;      // the values are on the scale of this picture type
  bool centred = false;            // zero belongs at mid-grey...
  double amplitude = 0;            // ...and, if not 0, this value at white
  bool noise_is_black = false;     // its lowest values are chance dips, which would wash a picture out
  bool widened = false;            // it is int64 only because integers are computed so
  std::optional<DType> rounds_to;  // the type that the values take when they leave the chain
  Index real_length = 0;           // the length that a real transform halved...
  size_t real_axis = 0;            // ...and its axis
  std::uint64_t shifted_axes = 0;  // a bit for each axis of a spectrum that has frequency 0 in the middle
  Index sample_rate = 0;           // set for sound, whose first axis is time
  std::string profile;             // ICC
  std::string location;            // the view of a fractal, from which it can be rendered again
  Resolution resolution;
  Origin origin;
  std::optional<Chart> chart;
  std::vector<Part> parts;

  // The value of white, and of full opacity.
  [[nodiscard]] double white() const { return !depth ? 1 : depth == DType::kUint8 ? 255 : 65535; }

  // Whether a picture format takes the values as they are.
  [[nodiscard]] bool on_own_scale() const { return depth && !centred && amplitude == 0; }

  bool operator==(const Metadata&) const = default;
};

}  // namespace gpukit
