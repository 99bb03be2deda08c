// A thread copies 16 bytes of a row, and neighbouring threads write next to each other. Bound by finding their places.
#include "kernels/common/for_each.cuh"
#include "kernels/pad/padding.hpp"

namespace gpukit {

template void launch_for_each(Index, const Padding&, StreamHandle);

}  // namespace gpukit
