// What an HDF5 dataset holds, and what its attributes say. For a child process only.
#pragma once

#include "lib/io/containers/attributes.hpp"
#include "lib/io/hdf5/api.hpp"

namespace gpukit::io {

struct Hdf5Numbers {
  DType dtype;
  hid_t in_memory;  // the type to read them as
  bool as_stored;   // their bytes in the file are those of `dtype`...
  bool big_endian;  // ...in this order
};

// Empty for text, references and records.
std::optional<Hdf5Numbers> numbers_of(hid_t type);

// Empty if the space is null, or is not valid.
std::optional<Shape> shape_of_space(hid_t space);

// Those that are numbers or text, and are not long.
Attributes hdf5_attributes(hid_t object);

// The labels of a dataset's axes, or else the names of netCDF's dimensions. Empty if it has neither.
std::vector<std::string> hdf5_axis_names(hid_t dataset, const Attributes& attributes, size_t rank);

}  // namespace gpukit::io
