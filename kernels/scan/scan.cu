// Each block takes a tile. A thread sums 64 bytes of it, CUB scans those sums, and the thread then goes through its
// values again. Bound by memory: in all, the input is read twice and the output written once.
#include <cub/block/block_load.cuh>
#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>
#include <cub/block/block_store.cuh>

#include "kernels/common/for_each.cuh"
#include "kernels/scan/scan.hpp"

namespace gpukit {
namespace {

template <class T>
__global__ void __launch_bounds__(kBlockThreads) total_kernel(const ScanTiles<T> scan) {
  constexpr int kPerThread = ScanTiles<T>::kPerThread;
  using Reduce = cub::BlockReduce<Running<T>, kBlockThreads>;
  __shared__ typename Reduce::TempStorage shared;
  T values[kPerThread];
  cub::LoadDirectStriped<kBlockThreads>(static_cast<int>(threadIdx.x), scan.in + scan.first(blockIdx.x), values,
                                        static_cast<int>(scan.count(blockIdx.x)), T{});
  Running<T> sum{};
  for (const T value : values) sum = WrappingSum()(sum, convert<Running<T>>(value));
  sum = Reduce(shared).Reduce(sum, WrappingSum());
  if (threadIdx.x == 0) scan.totals[blockIdx.x] = sum;
}

template <class T>
__global__ void __launch_bounds__(kBlockThreads) scan_kernel(const ScanTiles<T> scan) {
  constexpr int kPerThread = ScanTiles<T>::kPerThread;
  using Load = cub::BlockLoad<T, kBlockThreads, kPerThread, cub::BLOCK_LOAD_WARP_TRANSPOSE>;
  using Store = cub::BlockStore<T, kBlockThreads, kPerThread, cub::BLOCK_STORE_WARP_TRANSPOSE>;
  using Scan = cub::BlockScan<Running<T>, kBlockThreads, cub::BLOCK_SCAN_WARP_SCANS>;
  __shared__ union {
    typename Load::TempStorage load;
    typename Store::TempStorage store;
    typename Scan::TempStorage scan;
  } shared;
  const Index first = scan.first(blockIdx.x);
  const auto count = static_cast<int>(scan.count(blockIdx.x));
  T values[kPerThread];
  Load(shared.load).Load(scan.in + first, values, count, T{});
  Running<T> sum{};
  for (const T value : values) sum = WrappingSum()(sum, convert<Running<T>>(value));
  __syncthreads();
  Scan(shared.scan).ExclusiveScan(sum, sum, scan.start(blockIdx.x), WrappingSum());
  bool overflowed = false;
  for (T& value : values) value = scan.advance(sum, value, overflowed);
  if (overflowed) scan.report_overflow();
  __syncthreads();
  Store(shared.store).Store(scan.out + first, values, count);
}

}  // namespace

// Short rows would leave most of a block idle, so they get a thread each.
template <class T>
void launch_scan_tiles(Index tiles, const ScanTiles<T>& scan, StreamHandle stream) {
  constexpr Index kShort = 128;
  if (scan.length <= kShort) return launch_for_each(tiles, scan, stream);
  const auto kernel = scan.out == nullptr ? total_kernel<T> : scan_kernel<T>;
  kernel<<<static_cast<unsigned>(tiles), kBlockThreads, 0, stream>>>(scan);
}

template void launch_scan_tiles(Index, const ScanTiles<Index>&, StreamHandle);
template void launch_scan_tiles(Index, const ScanTiles<float>&, StreamHandle);
template void launch_scan_tiles(Index, const ScanTiles<double>&, StreamHandle);
template void launch_scan_tiles(Index, const ScanTiles<Complex<float>>&, StreamHandle);
template void launch_scan_tiles(Index, const ScanTiles<Complex<double>>&, StreamHandle);

}  // namespace gpukit
