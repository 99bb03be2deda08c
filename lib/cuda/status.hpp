#pragma once

#include <string_view>

namespace gpukit::cuda {

// For the status that a launcher of CUB returns. `doing` completes "the GPU failed while...".
void require_success(int status, std::string_view doing);

}  // namespace gpukit::cuda
