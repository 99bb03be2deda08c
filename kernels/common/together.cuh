// for_each for several jobs at once. Each has a row of the grid, and its function among the kernel's parameters.
#pragma once

#include <cstring>

#include "kernels/common/for_each.cuh"
#include "kernels/common/together.hpp"

namespace gpukit {

template <class Function>
struct SeveralPasses {
  static constexpr int kParameterBytes = 4096;  // what every card takes
  static constexpr int kMost = kParameterBytes / (sizeof(Function) + sizeof(Index));

  Index counts[kMost];
  Function functions[kMost];
};

template <class Function>
__global__ void __launch_bounds__(kBlockThreads) together_kernel(const __grid_constant__ SeveralPasses<Function> all) {
  call_each(all.functions[blockIdx.y], first_index(), all.counts[blockIdx.y], index_stride());
}

template <class Function>
void launch_together(const HeldPass* const* passes, int count, StreamHandle stream) {
  const bool long_calls = requires { Function::kLongCalls; };
  for (int first = 0; first < count; first += SeveralPasses<Function>::kMost) {
    const int rows = smaller(count - first, SeveralPasses<Function>::kMost);
    SeveralPasses<Function> all{};
    Index longest = 0;
    for (int row = 0; row < rows; ++row) {
      all.counts[row] = passes[first + row]->count;
      std::memcpy(static_cast<void*>(&all.functions[row]), passes[first + row]->function, sizeof(Function));
      longest = larger(longest, all.counts[row]);
    }
    together_kernel<<<dim3(stride_blocks(longest, long_calls ? 1 : 4), rows), kBlockThreads, 0, stream>>>(all);
  }
}

}  // namespace gpukit

// Instantiates both launches of a function, for for_each_shared.
#define GPUKIT_SHARED_PASS(...)                                           \
  template void launch_for_each(Index, const __VA_ARGS__&, StreamHandle); \
  template void launch_together<__VA_ARGS__>(const HeldPass* const*, int, StreamHandle)
