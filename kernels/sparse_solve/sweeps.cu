// One launch for a whole sweep: a thread takes a row, and waits until the rows that it needs are marked as done. Blocks
// draw their rows in the order in which they start, so none waits for one that has not. Bound by the latency of the
// longest chain of rows.
#include "kernels/common/grid.hpp"
#include "kernels/sparse_solve/sweeps.hpp"

namespace gpukit {
namespace {

template <class Function>
__global__ void __launch_bounds__(kBlockThreads) sweep_kernel(const Sweep sweep, const Function function) {
  __shared__ int ticket;
  if (threadIdx.x == 0) ticket = atomicAdd(sweep.done + sweep.rows, 1);
  __syncthreads();
  const Index place = Index{ticket} * kBlockThreads + threadIdx.x;
  if (place >= sweep.rows) return;
  const Index row = sweep.order != nullptr ? sweep.order[place] : sweep.downwards ? place : sweep.rows - 1 - place;
  volatile int* const done = sweep.done;
  // The row is done inside the loop, so that no thread sits at its exit while another of its warp waits for it.
  for (Index k = sweep.offsets[row], end = sweep.offsets[row + 1]; k <= end;) {
    if (k == end) {
      __threadfence();
      function(row);
      __threadfence();
      done[row] = 1;
      ++k;
    } else if (const Index other = sweep.columns[k];
               (sweep.downwards ? other >= row : other <= row) || done[other] != 0) {
      ++k;
    }
  }
}

}  // namespace

template <class Function>
void launch_sweep(const Sweep& sweep, const Function& function, StreamHandle stream) {
  cudaMemsetAsync(sweep.done, 0, (sweep.rows + 1) * sizeof(int), stream);
  sweep_kernel<<<static_cast<unsigned>(divide_up(sweep.rows, kBlockThreads)), kBlockThreads, 0, stream>>>(sweep,
                                                                                                          function);
}

template void launch_sweep(const Sweep&, const Eliminate<double>&, StreamHandle);
template void launch_sweep(const Sweep&, const Eliminate<Complex<double>>&, StreamHandle);
template void launch_sweep(const Sweep&, const Substitute<double>&, StreamHandle);
template void launch_sweep(const Sweep&, const Substitute<Complex<double>>&, StreamHandle);
template void launch_sweep(const Sweep&, const FindDepth<double>&, StreamHandle);
template void launch_sweep(const Sweep&, const FindDepth<Complex<double>>&, StreamHandle);

}  // namespace gpukit
