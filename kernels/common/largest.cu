// Neighbouring threads read neighbouring values. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/common/largest.hpp"

namespace gpukit {

template void launch_for_each(Index, const LargestOfComb&, StreamHandle);

}  // namespace gpukit
