#pragma once

#include "lib/io/files/scanner.hpp"

namespace gpukit::io {

// Calls visit(type, data) for each chunk of a PNG. Their checksums are libpng's business.
template <class Visit>
void for_each_chunk(InputFile& file, const Visit& visit) {
  Scanner chunks(file.contents(), file, true);
  chunks.take(8);
  for (std::string_view type; type != "IEND"; chunks.take(4)) {
    const Index size = chunks.number<std::uint32_t>();
    type = chunks.take(4);
    visit(type, chunks.take(size));
  }
}

}  // namespace gpukit::io
