#pragma once

#include "lib/io/files/output_file.hpp"
#include "lib/model/endpoints.hpp"

namespace gpukit::io {

// For an H x W x channels picture of levels.
Sink::BandWriter open_png_bands(const Spec& spec, OutputFile& file);

}  // namespace gpukit::io
