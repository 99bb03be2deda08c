// What a child process answers about an HDF5 file that is being read.
#pragma once

#include "lib/io/files/child.hpp"

namespace gpukit::io {

// The first byte of a request. The first two are followed by a path, and are answered in MessagePack.
constexpr std::string_view kListGroup = "L";
constexpr std::string_view kOpenObject = "O";

// These ask for a box of the dataset that was opened: its corner, and then its extents. The answer starts with an
// Index. If that is kDecodedValues, the box's values follow. Otherwise the chunk follows as it is stored, and the Index
// has a bit for each filter that was skipped.
constexpr std::string_view kReadStored = "S";
constexpr std::string_view kReadDecoded = "D";
constexpr Index kDecodedValues = -1;

std::unique_ptr<Child> serve_hdf5(InputFile& file);

}  // namespace gpukit::io
