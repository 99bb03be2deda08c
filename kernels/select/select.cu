// A warp takes a tile of 1,024 words, with 32 of its bits in each lane. It counts them; CUB scans the counts; and it
// then moves the words that are kept. Bound by memory. CUB's own DeviceSelect wants a byte for each flag and reads the
// words that are dropped too, which made select a third slower.
#include <cub/device/device_scan.cuh>
#include <cub/warp/warp_scan.cuh>

#include "kernels/common/for_each.cuh"
#include "kernels/select/select.hpp"

namespace gpukit {
namespace {

constexpr int kWarp = 32;
constexpr unsigned kAllLanes = ~0U;

struct Lane {
  unsigned bits;
  int before;  // set bits in the lanes below
  int total;
};

__device__ __forceinline__ Lane read_lane(const Selection& s) {
  using Scan = cub::WarpScan<int>;
  __shared__ Scan::TempStorage shared[kBlockThreads / kWarp];
  const Index left = s.count - first_index() * kWarp;
  Lane lane{left <= 0 ? 0 : s.bits[first_index()] & (left < kWarp ? (1U << left) - 1 : kAllLanes)};
  Scan(shared[threadIdx.x / kWarp]).ExclusiveSum(__popc(lane.bits), lane.before, lane.total);
  return lane;
}

__global__ void __launch_bounds__(kBlockThreads) count_kernel(const Selection s) {
  const Index tile = first_index() / kWarp;
  if (tile >= s.tiles()) return;
  const int total = read_lane(s).total;
  if (threadIdx.x % kWarp == 0) s.ends[tile] = total;
}

// In each step the warp takes the 32 words of one lane's bits. It loads for several steps before it stores.
template <class Word>
__global__ void __launch_bounds__(kBlockThreads) keep_kernel(const Selection s) {
  constexpr int kAtOnce = 16;
  const Index tile = first_index() / kWarp;
  if (tile >= s.tiles()) return;
  const Lane own = read_lane(s);
  const unsigned lane = threadIdx.x % kWarp;
  const Index first = tile * Selection::kTile + lane;
  Word* const out = static_cast<Word*>(s.out) + (s.ends[tile] - own.total);
  for (int step = 0; step < kWarp; step += kAtOnce) {
    Word words[kAtOnce];
    unsigned bits[kAtOnce];
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const Index at = first + (step + k) * kWarp;
      bits[k] = __shfl_sync(kAllLanes, own.bits, step + k);
      words[k] =
          s.in != nullptr && (bits[k] >> lane & 1) != 0 ? static_cast<const Word*>(s.in)[at] : static_cast<Word>(at);
    }
#pragma unroll
    for (int k = 0; k < kAtOnce; ++k) {
      const int place = __shfl_sync(kAllLanes, own.before, step + k) + __popc(bits[k] & ((1U << lane) - 1));
      if ((bits[k] >> lane & 1) != 0) out[place] = words[k];
    }
  }
}

}  // namespace

int launch_select(const Selection& s, void* scratch, size_t& scratch_bytes, StreamHandle stream) {
  const auto blocks = static_cast<unsigned>(divide_up(s.tiles() * kWarp, kBlockThreads));
  if (scratch != nullptr) count_kernel<<<blocks, kBlockThreads, 0, stream>>>(s);
  const cudaError_t status =
      cub::DeviceScan::InclusiveSum(scratch, scratch_bytes, s.ends, s.ends, static_cast<int>(s.tiles()), stream);
  const auto keep = s.word == 1   ? keep_kernel<std::uint8_t>
                    : s.word == 2 ? keep_kernel<std::uint16_t>
                    : s.word == 4 ? keep_kernel<std::uint32_t>
                                  : keep_kernel<std::uint64_t>;
  if (scratch != nullptr && status == cudaSuccess) keep<<<blocks, kBlockThreads, 0, stream>>>(s);
  return status;
}

}  // namespace gpukit
