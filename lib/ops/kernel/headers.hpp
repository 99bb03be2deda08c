// What a user's kernel can include.
#pragma once

#include "lib/cuda/compiler.hpp"

namespace gpukit::kernel {

// NVRTC has the functions of C's headers built in, but not the files, which most kernels name.
std::vector<cuda::SourceFile> stand_in_headers();

// Where the toolkit's own headers may be. The one that gpukit was built with need not be on this machine.
std::vector<std::string> header_folders();

}  // namespace gpukit::kernel
