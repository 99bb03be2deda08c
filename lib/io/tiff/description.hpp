#pragma once

#include "lib/io/tiff/pages.hpp"
#include "lib/io/tiff/tags.hpp"

namespace gpukit::io {

// All that a TIFF file says of an array, but for where its strips or tiles lie.
struct TiffDescription {
  TiffTags tags;              // of every page
  std::string text;           // of the first page; empty if there is none
  std::vector<size_t> order;  // the leading axes, in the order in which they count the file's pages

  TiffDescription(const Beginning& beginning, const PageLayout& layout, const Packing& packing, bool ome);
};

}  // namespace gpukit::io
