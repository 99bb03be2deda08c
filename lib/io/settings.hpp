// What the options say about files.
#pragma once

#include "lib/io/pictures/tone.hpp"

namespace gpukit::io {

// Values as they lie in memory.
struct BinaryLayout {
  Spec spec;
  Index offset = 0;
  bool fortran_order = false;
  bool big_endian = false;
};

// What is not given is found from the file.
struct TableSettings {
  std::optional<char> separator;
  std::optional<char> mark;
  std::optional<Index> skipped_lines;
  std::vector<Index> columns;  // from 1
};

struct InputSettings {
  std::optional<BinaryLayout> raw;
  std::string pick;
  TableSettings table;
  std::optional<Index> limit;
};

struct Format;

struct OutputSettings {
  std::optional<const Format*> format;
  Tone tone;
  std::optional<Index> quality;
  std::optional<double> sample_rate;
  std::optional<int> sound_bits;
  std::string name;
};

}  // namespace gpukit::io
