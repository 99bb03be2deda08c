// A thread follows a curve for a run of rows. Bound by the cache, since neighbouring threads read far apart.
#include "kernels/common/for_each.cuh"
#include "kernels/plot/ink.hpp"

namespace gpukit {

template void launch_for_each(Index, const CopyCurve&, StreamHandle);
template void launch_for_each(Index, const FindLimits&, StreamHandle);
template void launch_for_each(Index, const MarkCurve&, StreamHandle);

}  // namespace gpukit
