// One output a thread. The pass down the columns comes first, and its loads coalesce. Bound by the caches.
#include "kernels/common/for_each.cuh"
#include "kernels/resize/resampling.hpp"

namespace gpukit {

template void launch_for_each(Index, const Resample<std::uint8_t>&, StreamHandle);
template void launch_for_each(Index, const Resample<std::uint16_t>&, StreamHandle);
template void launch_for_each(Index, const Resample<float>&, StreamHandle);
template void launch_for_each(Index, const Resample<double>&, StreamHandle);

}  // namespace gpukit
