// A word a thread, of up to 16 bytes. Bound by memory for wide words, and by finding their places for narrow ones.
#include "kernels/common/for_each.cuh"
#include "kernels/slice/copy.hpp"

namespace gpukit {

template void launch_for_each(Index, const StridedCopy&, StreamHandle);

}  // namespace gpukit
