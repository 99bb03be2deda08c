// Each thread finds the bins of a share of the values. A block counts in shared memory, where atomic additions are
// cheap, and adds its counts to the global ones once. Bound by those additions when many values share a bin.
#include "kernels/common/for_each.cuh"
#include "kernels/histogram/binning.hpp"

namespace gpukit {
namespace {

constexpr int kMostSharedBins = 8192;            // 32 KiB of counters
constexpr Index kValuesABlock = Index{1} << 15;  // enough to pay for clearing and adding the counters

__global__ void __launch_bounds__(kBlockThreads)
    count_in_shared_memory(Elements values, Index count, Binning binning, unsigned long long* counts) {
  extern __shared__ unsigned block_counts[];
  const int thread = static_cast<int>(threadIdx.x);
  // Phase 1: clear the block's counters.
  for (int bin = thread; bin < binning.bins; bin += kBlockThreads) block_counts[bin] = 0;
  __syncthreads();  // no thread may count into a bin that is not cleared yet

  // Phase 2: count. Neighbouring threads read neighbouring values.
  for (Index i = first_index(); i < count; i += index_stride()) {
    if (const int bin = binning.bin_of(values[i]); bin >= 0) atomicAdd(&block_counts[bin], 1U);
  }
  __syncthreads();  // all counts must be in before any is read

  // Phase 3: add them to those of the other blocks.
  for (int bin = thread; bin < binning.bins; bin += kBlockThreads) {
    if (block_counts[bin] > 0) atomicAdd(&counts[bin], static_cast<unsigned long long>(block_counts[bin]));
  }
}

// With more bins than shared memory holds, few threads meet in one, so they count in global memory directly.
__global__ void __launch_bounds__(kBlockThreads)
    count_in_global_memory(Elements values, Index count, Binning binning, unsigned long long* counts) {
  for (Index i = first_index(); i < count; i += index_stride()) {
    if (const int bin = binning.bin_of(values[i]); bin >= 0) atomicAdd(&counts[bin], 1ULL);
  }
}

}  // namespace

void launch_histogram(Elements values, Index count, const Binning& binning, unsigned long long* counts,
                      StreamHandle stream) {
  const auto blocks = static_cast<unsigned>(larger<Index>(1, divide_up(count, kValuesABlock)));
  if (binning.bins > kMostSharedBins) {
    count_in_global_memory<<<blocks, kBlockThreads, 0, stream>>>(values, count, binning, counts);
  } else {
    count_in_shared_memory<<<blocks, kBlockThreads, binning.bins * sizeof(unsigned), stream>>>(values, count, binning,
                                                                                               counts);
  }
}

template void launch_for_each(Index, const RangeOfComb&, StreamHandle);

}  // namespace gpukit
