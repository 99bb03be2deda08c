// An element a thread. Bound by memory; RankInRow by its rereading of the row from the L1 cache.
#include "kernels/common/for_each.cuh"
#include "kernels/sort/keys.hpp"

namespace gpukit {

template void launch_for_each(Index, const RankInRow&, StreamHandle);
template void launch_for_each(Index, const PackWords<std::uint32_t>&, StreamHandle);
template void launch_for_each(Index, const PackWords<Key>&, StreamHandle);
template void launch_for_each(Index, const UnpackWords<std::uint32_t>&, StreamHandle);
template void launch_for_each(Index, const UnpackWords<Key>&, StreamHandle);
template void launch_for_each(Index, const PickQuantile&, StreamHandle);

}  // namespace gpukit
