#pragma once

#include "lib/core/endpoints.hpp"
#include "lib/io/files/output_file.hpp"

namespace gpukit::io {

// For an H x W x channels picture of levels.
Sink::BandWriter open_png_bands(const Spec& spec, OutputFile& file);

}  // namespace gpukit::io
