// One index a thread. Bound by the latency of memory.
#include "kernels/common/for_each.cuh"
#include "kernels/find/equality.hpp"

namespace gpukit {

template void launch_for_each(Index, const Slide<PixelKeys>&, StreamHandle);
template void launch_for_each(Index, const Slide<SumsOf<PixelKeys>>&, StreamHandle);
template void launch_for_each(Index, const MarkEqual&, StreamHandle);
template void launch_for_each(Index, const Confirm&, StreamHandle);
template void launch_for_each(Index, const EnterRuns&, StreamHandle);
template void launch_for_each(Index, const KeepShared&, StreamHandle);

}  // namespace gpukit
