// The way in to CUDA. No header of this folder, but for stream.hpp, includes CUDA's own.
#pragma once

#include "lib/device/device.hpp"

namespace gpukit::cuda {

// Touches nothing until it is asked for a device.
std::unique_ptr<Platform> make_platform();

// A folder "nvidia" of Python's packages. Libraries that are not open yet are looked for there first.
void add_wheels_folder(const std::string& folder);

// Until the value is dropped, the calling thread may change its GPU. It then has the one that it had before, or none.
std::shared_ptr<void> keep_current_device();

}  // namespace gpukit::cuda
