// NumPy's .npy, versions 1 to 3: a magic string, a Python dictionary, and the values.
#pragma once

#include "lib/arrays/records.hpp"
#include "lib/io/codecs.hpp"

namespace gpukit::io {

struct NpyHeader {
  Record element;  // one field without a name, unless the array is structured
  Shape shape;
  bool fortran_order = false;
  Index offset = 0;  // of the values

  [[nodiscard]] bool structured() const { return element.fields.size() != 1 || !element.fields[0].name.empty(); }
};

constexpr Index kLongestNpyHeader = Index{1} << 20;

// The file may end after its header.
NpyHeader read_npy_header(const InputFile& file);

// For elements that are not plain values of one of gpukit's types.
std::unique_ptr<Source> open_records(InputFile file, const NpyHeader& header, std::string_view format,
                                     const Reading& reading);
std::unique_ptr<Source> open_npy_as(InputFile file, std::string_view format, const Reading& reading);

// A table that was read from a structured array, as the bytes of that array. Empty for any other array.
std::optional<std::string> packed_records(const Array& array);

std::string npy_header(std::string_view description, const Shape& shape);

}  // namespace gpukit::io
