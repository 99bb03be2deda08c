// What an array's values mean. An operation passes on the parts that still hold; derive() works that out for one
// that moves values.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/dtype.hpp"
#include "lib/core/geometry.hpp"

namespace gpukit {

// One number in each element of a .npy file.
struct Field {
  std::string name;
  char kind = 0;  // NumPy's letter
  Index size = 0;
  Index offset = 0;
  bool big_endian = false;
  std::string time_unit;  // of dates and durations, such as "s" or "ns"

  bool operator==(const Field&) const = default;
};

// The elements of a structured array, which is read as a table with a column for each field.
struct Record {
  std::string description;  // NumPy's; empty if fields had to be left out
  Index size = 0;
  std::vector<Field> fields;

  bool operator==(const Record&) const = default;
};

struct Chart;
struct Contents;

// Of a picture that was decoded at a fraction of its size: each pixel stands for `factor` x `factor` of the file's.
struct ReducedSize {
  Index factor = 1;
  std::array<Index, 2> full_extents{};  // rows and columns
  std::array<Index, 2> margins{};       // how many of those the first row and column reach past the picture's edge

  bool operator==(const ReducedSize&) const = default;
};

// How a file held the values. It ends with the first stage that changes them, but for `record`, which an
// operation that only moves whole records may keep.
struct Origin {
  std::string_view format;
  Index pages = 1;
  int sound_bits = 0;  // of integer samples
  std::optional<Record> record;
  std::optional<DType> integer_type;         // in which the file holds values that became floats for their gaps' sake
  std::shared_ptr<const Contents> contents;  // of a container, if a listing was asked for
  std::optional<ReducedSize> reduction;

  bool operator==(const Origin&) const = default;
};

// The names of a table's rows, from the column that --index chose.
struct RowNames {
  std::string title;
  std::vector<std::string> names;
  std::shared_ptr<const RowNames> second;  // a further column of names, as a gathered table has
};

// What a PNG says of its colours in place of an ICC profile.
struct PngColours {
  double gamma = 0;                    // as stored: samples are light to this power; 0 if not given
  std::vector<double> chromaticities;  // x and y of white, red, green and blue; empty if not given

  bool operator==(const PngColours&) const = default;
};

// How a picture's values are to be shown as colours.
struct Colours {
  std::string profile;  // ICC
  PngColours png;

  bool operator==(const Colours&) const = default;
};

// What a camera says of a shot, less all that stops being true when the picture is turned or cropped.
struct CameraData {
  std::string exif;  // from its TIFF header on
  std::string xmp;
};

// The scale of a picture's values, from black to white.
struct Levels {
  std::optional<DType> depth;  // the picture type, uint8 or uint16, on whose scale the values are
  int bits = 0;                // if not 0, the scale has only so many of that type's bits

  // The value of white, and of full opacity.
  [[nodiscard]] double white() const {
    return !depth ? 1 : depth == DType::kUint8 ? 255 : (1 << (bits > 0 ? bits : 16)) - 1;
  }

  bool operator==(const Levels&) const = default;
};

// Where the frequencies of a Fourier transform lie.
struct SpectrumLayout {
  Index real_length = 0;           // if not 0, the length of an axis before a real transform halved it
  size_t real_axis = 0;            // that axis
  std::uint64_t shifted_axes = 0;  // a bit for each axis that has frequency 0 in the middle

  // Lays `axis` out as the axis `source` of `other` is.
  void take_axis(size_t axis, const SpectrumLayout& other, size_t source) {
    if (other.shifted_axes != 0) shifted_axes |= (other.shifted_axes >> source & 1) << axis;
    if (other.real_length == 0 || other.real_axis != source) return;
    real_length = other.real_length;
    real_axis = axis;
  }

  bool operator==(const SpectrumLayout&) const = default;
};

// In `Metadata::dims`, an axis whose meaning is not known.
constexpr char kUnnamedAxis = '?';

struct Metadata {
  // The axes.
  std::string dims;  // a letter for each axis, from T, C, Z, Y and X; empty if no axis has one
  Geometry geometry;
  SpectrumLayout spectrum;
  double sample_rate = 0;  // set for a recording, whose first axis is time

  // A picture's values.
  bool alpha = false;  // the last channel is opacity, not premultiplied
  bool bands = false;  // the file says that the last of two or four channels is not opacity
  Levels levels;
  Colours colours;
  bool centred = false;                      // a picture shows zero as mid-grey
  double amplitude = 0;                      // if not 0, the value that a centred picture shows as white
  bool noise_is_black = false;               // its lowest values are chance dips, which would wash a picture out
  std::shared_ptr<const Chart> chart;        // it ends with the first stage that changes the values
  std::shared_ptr<const CameraData> camera;  // read only if --metadata asks for it
  std::string location;                      // the view of a fractal, from which it can be rendered again

  // Any values.
  bool aligned = false;   // they were moved under an unchanged header, so a camera's mosaic is not as that says
  bool labels = false;    // they number objects, so a value between two of them means nothing
  bool computed = false;  // an expression made them, so they may have left their scale and their unit
  bool widened = false;   // they are int64 only because expressions compute integers in that type
  bool expands = false;   // a sparse result that is written densely, unless --sparse is given or it would not fit
  std::optional<DType> rounds_to;  // the type that they take when they leave the chain
  std::string time_unit;           // set for dates and durations, which are counts of it
  std::optional<double> no_data;   // what stood in the file where they are NaN
  Origin origin;

  // A table.
  std::vector<std::string> columns;  // their names, if they have any
  std::shared_ptr<const RowNames> row_names;
  std::vector<Index> dropped_rows;  // those of its file that --missing drop has left out
  std::string length_unit;          // of the lengths and volumes that measure has put in it

  // For a result that has the rows of `table`.
  void take_rows(const Metadata& table) {
    row_names = table.row_names;
    dropped_rows = table.dropped_rows;
  }

  // One picture: rows, columns and perhaps channels.
  [[nodiscard]] bool picture() const { return dims == "YX" || dims == "YXC"; }

  // Several pictures, which the leading axes count.
  [[nodiscard]] bool stack() const { return !picture() && (dims.ends_with("YX") || dims.ends_with("YXC")); }

  // Whether a picture format takes the values as they are.
  [[nodiscard]] bool on_own_scale() const { return levels.depth && levels.bits == 0 && !centred && amplitude == 0; }

  bool operator==(const Metadata&) const = default;
};

// The axis letters of a picture of H x W or H x W x channels.
inline std::string picture_dims(size_t rank) { return rank == 2 ? "YX" : "YXC"; }

}  // namespace gpukit
