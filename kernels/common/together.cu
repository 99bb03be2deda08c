// Sixteen bytes a thread. Bound by the link, where one end is on the host.
#include "kernels/common/together.cuh"

namespace gpukit {

template void launch_together<CopyBytes>(const HeldPass* const*, int, StreamHandle);

}  // namespace gpukit
