// One element a thread, around the two cuFFT calls of a convolution. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/convolve/spectral.hpp"

namespace gpukit {

template void launch_for_each(Index, const Pad<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const Pad<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const Pad<float>&, StreamHandle);
template void launch_for_each(Index, const Pad<double>&, StreamHandle);
template void launch_for_each(Index, const MultiplySpectra<float>&, StreamHandle);
template void launch_for_each(Index, const MultiplySpectra<double>&, StreamHandle);
template void launch_for_each(Index, const Crop<float>&, StreamHandle);
template void launch_for_each(Index, const Crop<double>&, StreamHandle);

}  // namespace gpukit
