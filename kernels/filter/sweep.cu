// A thread runs one line through all sections, with their states in registers. Its samples lie far from its
// neighbours', so the block moves them through shared memory, 32 steps at a time. Bound by double-precision arithmetic.
#include "kernels/common/async_copy.cuh"
#include "kernels/common/for_each.cuh"
#include "kernels/common/warp.cuh"
#include "kernels/filter/sections.hpp"

namespace gpukit {
namespace {

constexpr int kThreads = 128;
constexpr int kPitch = kFilterStage + 1;  // rows of a chunk in shared memory; the spare one shifts the banks

// With fewer channels than this, a row is less than a sector of memory.
constexpr int kWideRow = 8;

GPUKIT_PORTABLE constexpr int lines_in_block(Index channels) {
  return channels < kWideRow ? kThreads / static_cast<int>(channels) * static_cast<int>(channels) : kThreads;
}

// kSections is the cascade's count, rounded up. The further sections pass their input on.
template <class T, int kSections>
__global__ void __launch_bounds__(kThreads) sweep_kernel(const __grid_constant__ FilterSweep<T> job) {
  __shared__ T stage[kThreads * kPitch];
  const int thread = static_cast<int>(threadIdx.x);
  const bool narrow = job.channels < kWideRow;
  const int stride = narrow ? static_cast<int>(job.channels) : kThreads;  // between a line's samples in `stage`
  const int own = narrow ? thread / stride * stride * kPitch + thread % stride : thread;
  const Index first_line = Index{blockIdx.x} * lines_in_block(job.channels);
  const Index first_chunk = first_line / job.channels;
  const Index line = first_line + thread;
  const Index own_chunk = line / job.channels;
  const bool active = thread < lines_in_block(job.channels) && line < job.lines();

  // Calls move(place in `stage`, element of the array) for the block's samples of one stage. Narrow rows are moved by
  // whole warps, a chunk at a time. In wide ones, neighbouring threads have neighbouring channels anyway.
  const auto for_samples = [&](Index done, const auto& move) {
    const auto lowest_element = [&](Index chunk) {
      const Index step = chunk * job.chunk + done;
      return (job.backwards ? job.rows - step - kFilterStage : step) * job.channels;
    };
    if (narrow) {
      for (int chunk = thread / kWarpLanes; chunk < kThreads / stride; chunk += kThreads / kWarpLanes) {
        const Index lowest = lowest_element(first_chunk + chunk);
#pragma unroll 1
        for (int i = thread % kWarpLanes; i < kFilterStage * stride; i += kWarpLanes)
          move(chunk * kPitch * stride + i, lowest + i);
      }
    } else {
      const Index lowest = lowest_element(own_chunk) + line - own_chunk * job.channels;
#pragma unroll 4
      for (int i = 0; i < kFilterStage; ++i) move(own + i * kThreads, lowest + i * job.channels);
    }
  };

  double first[kSections] = {};
  double second[kSections] = {};
#pragma unroll
  for (int s = 0; s < kSections; ++s) {
    if (active) job.begin_line(line, s, first[s], second[s]);
  }
  for (Index done = job.trial ? job.skipped : 0; done < job.chunk; done += kFilterStage) {
    // Phase 1: fetch.
    for_samples(done, [&](int place, Index element) {
      if (element >= 0 && element < job.rows * job.channels) start_copy(stage + place, job.in + element);
    });
    finish_copies();

    // Phase 2: filter in place.
    const Index left = job.rows - own_chunk * job.chunk - done;
    const int steps = active ? static_cast<int>(larger<Index>(0, smaller<Index>(left, kFilterStage))) : 0;
    T* sample = stage + own + (job.backwards ? (kFilterStage - 1) * stride : 0);
    constexpr int kUnrolled = kSections <= 8 ? 4 : 1;
#pragma unroll kUnrolled
    for (int i = 0; i < steps; ++i, sample += job.backwards ? -stride : stride) {
      double value = *sample;
#pragma unroll
      for (int s = 0; s < kSections; ++s) value = job.cascade.sections[s].step(value, first[s], second[s]);
      *sample = static_cast<T>(value);
    }
    __syncthreads();  // other threads move these samples out, or the next ones in

    // Phase 3: write. The next fetch needs no barrier, since a thread fills the very places that it has emptied.
    if (job.trial) continue;
    for_samples(done, [&](int place, Index element) {
      const Index kept = element - job.kept_begin * job.channels;
      if (kept >= 0 && element < job.kept_end * job.channels) job.out[kept] = stage[place];
    });
  }
#pragma unroll
  for (int s = 0; s < kSections; ++s) {
    if (active) job.end_line(line, s, first[s], second[s]);
  }
}

}  // namespace

template <class T>
void launch_filter_sweep(const FilterSweep<T>& sweep, StreamHandle stream) {
  const int count = sweep.cascade.count;
  const auto kernel = count <= 2   ? sweep_kernel<T, 2>
                      : count <= 4 ? sweep_kernel<T, 4>
                      : count <= 8 ? sweep_kernel<T, 8>
                                   : sweep_kernel<T, kMostSections>;
  const auto blocks = static_cast<unsigned>(divide_up(sweep.lines(), lines_in_block(sweep.channels)));
  kernel<<<blocks, kThreads, 0, stream>>>(sweep);
}

template void launch_filter_sweep(const FilterSweep<float>&, StreamHandle);
template void launch_filter_sweep(const FilterSweep<double>&, StreamHandle);
template void launch_for_each(Index, const CarryStates&, StreamHandle);
template void launch_for_each(Index, const ExtendEnd<float>&, StreamHandle);
template void launch_for_each(Index, const ExtendEnd<double>&, StreamHandle);

}  // namespace gpukit
