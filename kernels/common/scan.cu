// A thread takes two sectors of values. Bound by memory.
#include "kernels/common/for_each.cuh"
#include "kernels/common/scan.hpp"

namespace gpukit {

template void launch_for_each(Index, const ScanStretch&, StreamHandle);

}  // namespace gpukit
