#pragma once

#include "kernels/common/dtype.hpp"

namespace gpukit {

// Sets *flag, in device memory, if any value is NaN or infinite.
void launch_find_non_finite(DType dtype, const void* values, Index count, int* flag, StreamHandle stream);

}  // namespace gpukit
