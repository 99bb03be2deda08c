#pragma once

#include "lib/core/workspace.hpp"

namespace gpukit::io {

// Filters and compresses the rows of an H x W x channels picture on all threads, and gives the zlib stream in pieces.
void compress_png_rows(const Array& picture, const Workers& workers, const std::function<void(std::string_view)>& take);

}  // namespace gpukit::io
