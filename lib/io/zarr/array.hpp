#pragma once

#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/zarr/node.hpp"

namespace gpukit::io {

// Empty if its type is not one of numbers.
std::optional<Spec> zarr_spec(const ZarrNode& array);

// Sets the layout's chunk and its decoder. In a sharded array, a chunk is one of those within a shard.
void read_zarr_chunks(const ZarrNode& array, const std::string& name, ChunkedLayout& layout);

}  // namespace gpukit::io
