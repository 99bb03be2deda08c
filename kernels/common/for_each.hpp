#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// Calls function(0) to function(count - 1) on the GPU. A .cu file instantiates it for each function it is used with.
template <class Function>
void launch_for_each(Index count, const Function& function, StreamHandle stream);

}  // namespace gpukit
