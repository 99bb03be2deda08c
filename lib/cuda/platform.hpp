// The way in to CUDA. No header of this folder, but for stream.hpp, includes CUDA's own.
#pragma once

#include "lib/core/device.hpp"
#include "lib/core/facts.hpp"

namespace gpukit::cuda {

// Touches nothing until it is asked for a device.
std::unique_ptr<Platform> make_platform();

// What the driver says of one GPU. Creates no context.
Facts query_device(int index);

}  // namespace gpukit::cuda
