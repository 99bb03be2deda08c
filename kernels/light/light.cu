// One pixel a thread. Bound by memory, or with --linear by the power function.
#include "kernels/common/for_each.cuh"
#include "kernels/light/light.hpp"

namespace gpukit {

template void launch_for_each(Index, const ToLight<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const ToLight<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const ToLight<float>&, StreamHandle);
template void launch_for_each(Index, const ToLight<double>&, StreamHandle);
template void launch_for_each(Index, const FromLight<float>&, StreamHandle);
template void launch_for_each(Index, const FromLight<double>&, StreamHandle);

}  // namespace gpukit
