// One element a thread, before and after a transform. Bound by memory, or by index arithmetic where elements move.
#include "kernels/common/for_each.cuh"
#include "kernels/fft/frames.hpp"
#include "kernels/fft/stages.hpp"

namespace gpukit {

template void launch_for_each(Index, const Gather<float>&, StreamHandle);
template void launch_for_each(Index, const Gather<double>&, StreamHandle);
template void launch_for_each(Index, const Finish<float>&, StreamHandle);
template void launch_for_each(Index, const Finish<double>&, StreamHandle);
template void launch_for_each(Index, const CutFrames<float>&, StreamHandle);
template void launch_for_each(Index, const CutFrames<double>&, StreamHandle);
template void launch_for_each(Index, const PlaceFrames<float>&, StreamHandle);
template void launch_for_each(Index, const PlaceFrames<double>&, StreamHandle);

}  // namespace gpukit
