// Tile-compressed FITS images: a binary table with a row for each tile, whose bytes lie in the table's heap.
#pragma once

#include "lib/io/chunks/chunked_source.hpp"
#include "lib/io/fits/header.hpp"

namespace gpukit::io {

// Sets the layout's chunk and its decoder.
void read_fits_tiles(const std::shared_ptr<const InputFile>& file, const FitsUnit& unit, ChunkedLayout& layout);

}  // namespace gpukit::io
