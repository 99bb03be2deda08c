// What gpukit takes from EXIF, through libexif.
#pragma once

#include "lib/io/pictures/orientation.hpp"

namespace gpukit::io {

struct Exif {
  Orientation orientation;
  Resolution resolution;
  bool describes_shot = false;  // it has a camera, a date, a place or an author, which no output carries
};

constexpr std::string_view kCameraData = "its EXIF or XMP data, such as the date and the camera";

// With or without the "Exif" that precedes the block in a JPEG file.
Exif read_exif(std::string_view block);

// A block that holds only the resolution.
std::string exif_block(const Resolution& resolution);

}  // namespace gpukit::io
