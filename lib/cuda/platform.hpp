// The way in to CUDA. No header of this folder, but for stream.hpp, includes CUDA's own.
#pragma once

#include "lib/device/device.hpp"

namespace gpukit::cuda {

// Touches nothing until it is asked for a device.
std::unique_ptr<Platform> make_platform();

}  // namespace gpukit::cuda
