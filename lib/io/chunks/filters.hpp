// The compressions and checksums that HDF5, Zarr, TIFF and FITS apply to a chunk.
#pragma once

#include "lib/io/files/input_file.hpp"
#include "lib/io/settings.hpp"

namespace gpukit::io {

struct ChunkFilter {
  enum class Kind : std::uint8_t { kZlib, kGzip, kZstd, kBlosc, kLzf, kShuffle, kDelta, kFletcher32, kCrc32c };

  Kind kind;
  Index element_size = 1;  // of kShuffle and kDelta
};

// Undoes the filters, the last one first. Returns the number of bytes that they gave; empty if the chunk is damaged, or
// gives more than `room` takes.
std::optional<Index> unfilter(std::span<const ChunkFilter> filters, std::string_view stored, std::span<std::byte> room);

// One of kZlib, kGzip, kZstd and kShuffle. The first three add a checksum.
std::string filtered(const ChunkFilter& filter, std::string_view plain);

// A bare deflate stream that has to fill `room`; and zlib's checksum of some bytes.
bool inflate_bare(std::string_view stored, std::span<std::byte> room);
std::uint32_t crc32_of(std::string_view bytes, const Workers& workers);

}  // namespace gpukit::io
