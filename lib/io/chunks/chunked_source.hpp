#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

struct ChunkedLayout {
  Spec stored;
  Shape chunk;
  Calibration calibration;
  decltype(Chunks::decode) decode;  // gives stored values
};

// Refuses chunks that could not be held, and an array past the file's limit.
std::unique_ptr<Source> open_chunked(ChunkedLayout layout, std::string_view format, const InputFile& file,
                                     const Reading& reading);

// Fills a host array from all its chunks.
Array load_chunks(const Chunks& chunks, const Spec& spec, const Workspace& host);

// For a decoder: throws a file error that says which chunk is damaged.
[[noreturn]] void reject_chunk(const std::string& file_name, const ChunkGrid& grid, const Shape& position);

}  // namespace gpukit::io
