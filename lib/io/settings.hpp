// What the options say about files.
#pragma once

#include <functional>
#include <memory>

#include "lib/core/axes.hpp"
#include "lib/io/calibration.hpp"
#include "lib/io/pictures/tone.hpp"

namespace gpukit::io {

// Values as they lie in memory.
struct BinaryLayout {
  Spec spec;
  Index offset = 0;
  bool fortran_order = false;
  bool big_endian = false;
  Calibration calibration;
};

enum class Missing : std::uint8_t { kKeep, kDrop, kMean };

// What is not given is found from the file.
struct TableSettings {
  std::optional<char> separator;
  std::optional<char> mark;
  std::optional<Index> skipped_lines;
  std::vector<std::string> columns;  // each a name, a position from 1, or a range of positions
  std::optional<bool> keeps_empty_rows;
  bool no_comments = false;
  std::string index;  // the column of the rows' names
  Missing missing = Missing::kKeep;
};

// What --metadata lets into the outputs. Without it they get all that is still true, but for a camera's EXIF and XMP.
enum class MetadataRule : std::uint8_t { kKeep, kNoPlace, kNone };

struct InputSettings {
  std::optional<BinaryLayout> raw;
  std::string raw_radio;  // in its place, the extension of a kind of radio samples
  std::string pick;
  TableSettings table;
  std::optional<Index> limit;
  bool triplets = false;        // a table of rows, columns and values is a sparse matrix
  bool symmetric = false;       // a sparse matrix is stored as one triangle
  bool stored = false;          // no scaling, palette or no-data value is applied
  std::string dims;             // axis letters for every input that has so many axes
  std::vector<Length> spacing;  // for every input that has so many spatial axes
  bool lists = false;           // a container is listed, and not refused for holding several arrays
  std::optional<MetadataRule> metadata;
  std::function<double(const Shape& picture)> least_scale;  // as in Directions
};

enum class Compression : std::uint8_t { kNone, kDeflate, kZstd };

struct Format;
class OutputFile;

struct OutputSettings {
  std::optional<const Format*> format;
  Tone tone;
  std::optional<Index> quality;
  std::optional<double> sample_rate;
  bool stages_take_rate = false;  // so that is the inputs' rate, and a result may have another
  std::optional<int> sound_bits;
  std::string name;
  std::optional<Compression> compression;
  Shape chunks;
  bool amends = false;  // the arrays go into the container that is there, which keeps the rest
  std::string scratch_folder;
  std::pair<std::string, std::string> attribute;  // if not empty, an extended attribute for the output, and its value
  // If set, a sink passes its finished file here, and leaves committing it to the receiver.
  std::function<void(std::unique_ptr<OutputFile>)> hand_over;
  bool no_header = false;
  bool bare = false;      // --metadata none
  bool one_type = false;  // the file's type must not depend on the values, since it is one of many
};

}  // namespace gpukit::io
