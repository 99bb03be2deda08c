#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// A function that stores into a Target is given the count of the values that it clips.
template <class Function>
GPUKIT_PORTABLE void call_each(const Function& function, Index begin, Index end, Index step) {
  if constexpr (requires { function.target; }) {
    unsigned clipped = 0;
    for (Index i = begin; i < end; i += step) function(i, clipped);
    function.target.add_clipped(clipped);
  } else {
    for (Index i = begin; i < end; i += step) function(i);
  }
}

// Calls function(0) to function(count - 1) on the GPU. A .cu file instantiates it for each function it is used with.
template <class Function>
void launch_for_each(Index count, const Function& function, StreamHandle stream);

}  // namespace gpukit
