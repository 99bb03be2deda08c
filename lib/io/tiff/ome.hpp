// OME's description of a TIFF file: XML.
#pragma once

#include "lib/io/tiff/declarations.hpp"
#include "lib/io/tiff/pages.hpp"

namespace gpukit::io {

void read_ome(const std::string& description, Index samples, Declarations& found, const InputFile& file,
              const Reading& reading);

// Another file of a set, which has to be in the same folder or below it.
InputFile open_ome_sibling(const std::string& name, const InputFile& file, const Reading& reading);

// Refuses what OME cannot describe.
void require_ome_axes(const PageLayout& layout, const std::string& file_name);
std::string describe_for_ome(const PageLayout& layout, DType stored);

}  // namespace gpukit::io
