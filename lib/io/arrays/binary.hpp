#pragma once

#include "lib/io/codecs.hpp"

namespace gpukit::io {

// Values as they lie in memory: a raw file, or the body of one that has a header.
std::unique_ptr<Source> open_binary(InputFile file, const BinaryLayout& layout, std::string_view format,
                                    const Reading& reading);

// The same in a file that may hold more after them.
std::unique_ptr<Source> open_embedded(InputFile file, const BinaryLayout& layout, std::string_view format,
                                      const Reading& reading);

// Refuses a file that ends before `needed` bytes from `offset`, and mentions what follows them.
void require_body(const InputFile& file, Index offset, Index needed, const Reading& reading);

// Between row-major and column-major order: the same values under the reversed shape.
Array with_axes_reversed(const Array& array, const Workspace& host);

}  // namespace gpukit::io
