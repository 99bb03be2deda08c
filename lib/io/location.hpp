#pragma once

#include "lib/system/job.hpp"

namespace gpukit::io {

// How the tEXt chunk that holds a picture's location begins.
constexpr std::string_view kLocationKeyword{"gpukit mandelbrot\0", 18};

// A small text file with plain line ends, or that chunk of a PNG file.
std::string read_location(const std::string& path, const Job& job);

}  // namespace gpukit::io
