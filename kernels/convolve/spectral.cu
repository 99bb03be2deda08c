// One element a thread, around the two cuFFT calls of a correlation. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/convolve/spectral.hpp"

namespace gpukit {

template void launch_for_each(Index, const CutTiles<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const CutTiles<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const CutTiles<float>&, StreamHandle);
template void launch_for_each(Index, const CutTiles<double>&, StreamHandle);
template void launch_for_each(Index, const JoinTiles<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const JoinTiles<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const JoinTiles<float>&, StreamHandle);
template void launch_for_each(Index, const JoinTiles<double>&, StreamHandle);
template void launch_for_each(Index, const MarkLoudness<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const MarkLoudness<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const MarkLoudness<float>&, StreamHandle);
template void launch_for_each(Index, const MarkLoudness<double>&, StreamHandle);
template void launch_for_each(Index, const PadWeights<float>&, StreamHandle);
template void launch_for_each(Index, const PadWeights<double>&, StreamHandle);
template void launch_for_each(Index, const MultiplySpectra<float>&, StreamHandle);
template void launch_for_each(Index, const MultiplySpectra<double>&, StreamHandle);
template void launch_for_each(Index, const AddTimesI<float>&, StreamHandle);
template void launch_for_each(Index, const AddTimesI<double>&, StreamHandle);

}  // namespace gpukit
