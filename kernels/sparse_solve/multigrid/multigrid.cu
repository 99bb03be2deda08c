// Coarsening takes a row a thread, and is bound by scattered reads. The cycle is bound by memory on the first levels,
// and by launches on the rest.
#include "kernels/sparse_solve/multigrid/coarsening.hpp"
#include "kernels/sparse_solve/multigrid/cycle.hpp"
#include "kernels/sparse_solve/passes.cuh"

namespace gpukit {

template void launch_for_each(Index, const Accept&, StreamHandle);
template void launch_for_each(Index, const FormGroups&, StreamHandle);
template void launch_for_each(Index, const Regroup&, StreamHandle);
template void launch_for_each(Index, const JoinMembers&, StreamHandle);
template void launch_for_each(Index, const FreeAll&, StreamHandle);
GPUKIT_EACH(StartPairing)
GPUKIT_EACH(Propose)
GPUKIT_EACH(MergeRows)
GPUKIT_PASS(Restrict)
GPUKIT_PRODUCT(Revisit)
GPUKIT_PASS(Prolong)
GPUKIT_PRODUCT(Smooth)
GPUKIT_PASS(ApplyInverse)

}  // namespace gpukit
