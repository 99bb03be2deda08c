// What MATLAB's three file formats share: column-major values, classes, and the header.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

constexpr int kDeepestStruct = 16;

// The type of a numeric class, by the number that level 5 gives it. A sparse matrix is of double.
std::optional<DType> type_of_class(Index number);
int class_of(DType dtype);
constexpr int kStructClass = 2;
constexpr int kSparseClass = 5;

// The same for the type in which values are stored, which may be narrower than their class.
std::optional<DType> type_of_element(Index number);
int element_type_of(DType dtype);

// The type in which a variable is read.
DType variable_type(DType of_class, bool complex, bool logical);

// A vector of `dtype` from one or both parts, each of any type. Refuses parts that are not `count` long.
Array join_parts(Array real, std::optional<Array> imaginary, DType dtype, Index count, const InputFile& file,
                 const Workspace& host);

// From a vector of column-major values.
Array to_row_major(Array values, const Shape& shape, const Workspace& host);

// Under the reversed shape, with at least two axes, in a type that MATLAB has.
Array to_column_major(const Array& array, const Workspace& host);

// The first 128 bytes of a file.
std::string mat_header(std::string_view version, char code);

std::unique_ptr<Source> open_mat4(InputFile file, const Reading& reading);

}  // namespace gpukit::io
