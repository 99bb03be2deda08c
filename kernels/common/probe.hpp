#pragma once

namespace gpukit {

// The cudaError_t of loading a kernel for the current device: whether this build has code that the card can run.
int kernel_status();

}  // namespace gpukit
