// The two things that gpukit takes from EXIF, through libexif.
#pragma once

#include "lib/io/pictures/orientation.hpp"

namespace gpukit::io {

struct Exif {
  Orientation orientation;
  Resolution resolution;
};

// With or without the "Exif" that precedes the block in a JPEG file.
Exif read_exif(std::string_view block);

// A block that holds only the resolution.
std::string exif_block(const Resolution& resolution);

}  // namespace gpukit::io
