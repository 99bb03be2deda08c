// ImageJ's description of a TIFF file: lines of key=value.
#pragma once

#include "lib/io/tiff/declarations.hpp"
#include "lib/io/tiff/pages.hpp"
#include "lib/io/tiff/tags.hpp"

namespace gpukit::io {

constexpr std::string_view kImageJOrder = "TZC";  // the only one that it has

void read_imagej(std::string_view description, const TiffDirectories& directories, Declarations& found,
                 const Reading& reading);

// Whether it has axes or spacings to tell, in words that ImageJ has.
bool suits_imagej(const PageLayout& layout);

// ImageJ's resolution is in pixels to its unit, so this sets those tags too.
std::string describe_for_imagej(const PageLayout& layout, TiffTags& tags);

}  // namespace gpukit::io
