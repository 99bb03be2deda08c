// One index a thread. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/find/likeness.hpp"

namespace gpukit {

template void launch_for_each(Index, const Slide<LevelMoments>&, StreamHandle);
template void launch_for_each(Index, const Slide<SumsOf<LevelMoments>>&, StreamHandle);
template void launch_for_each(Index, const ToLevels&, StreamHandle);
template void launch_for_each(Index, const Normalise&, StreamHandle);
template void launch_for_each(Index, const PickPeaks&, StreamHandle);

}  // namespace gpukit
