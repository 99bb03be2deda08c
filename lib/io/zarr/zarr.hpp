// Zarr stores: folders with a file for each chunk, and JSON that describes them.
#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

// Whether a folder of this process has the metadata of an array or a group, of version 2 or 3.
bool is_zarr_node(const std::string& folder);

// `path` is the folder as the user wrote it.
std::unique_ptr<Source> open_zarr(const std::string& path, const Reading& reading);

// `part` is empty, or the path of the array within the store.
std::unique_ptr<Sink> open_zarr_sink(const std::string& path, const std::string& part, const OutputSettings& settings,
                                     Job& job);

}  // namespace gpukit::io
