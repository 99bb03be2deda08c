#pragma once

#include "lib/io/format.hpp"

namespace gpukit::io {

// For an array that has a Chart. It draws that when it finishes, and writes it in a picture format or as SVG.
std::unique_ptr<ArrayWriter> begin_chart(const Beginning& beginning, const Format& format);

}  // namespace gpukit::io
