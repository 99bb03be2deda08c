// gpukit's own JPEG decoder and encoder, which give libjpeg-turbo's pixels and bytes. They are made for a card, and
// also run in a workspace on the host, where the tests compare them with the library.
#pragma once

#include "lib/io/jpeg/libjpeg.hpp"
#include "lib/io/pictures/orientation.hpp"

namespace gpukit::jpeg {

// Whether the file is grey or YCbCr in Huffman codes, and not progressive. The header must just have been read.
bool is_baseline(const jpeg_decompress_struct& header);

// Of a baseline file whose header has just been read, at 1 / `reduction` of its size. Empty on any doubt about the
// file: libjpeg then has to say what it holds, or what is wrong with it.
std::optional<Array> decode(std::string_view file, const jpeg_decompress_struct& header, int reduction,
                            const io::Orientation& orientation, const Spec& upright, const Workspace& workspace);

// What follows the header in the file, for H x W x 1 or 3 bytes. `settings` are libjpeg's defaults at some quality.
std::string encode_scan(const Array& picture, const jpeg_compress_struct& settings, const Workspace& workspace);

}  // namespace gpukit::jpeg
