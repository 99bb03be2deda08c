// A thread sums eight outputs that have the same phase, so that each weight is fetched once for all of them.
// Neighbouring threads read neighbouring samples: they have neighbouring outputs or, where the rate falls by much, they
// share one output's weights. Bound by the first-level cache, through which each sample passes some twenty times.
#include "kernels/common/warp.cuh"
#include "kernels/resample/polyphase.hpp"

namespace gpukit {
namespace {

constexpr int kThreads = 256;
constexpr int kOutputs = 8;  // a thread
constexpr int kPatch = 128;  // products that are summed by themselves, so that a long sum keeps its digits

// A round is kOutputs x `period` outputs, and has `pieces` blocks. The period is a multiple of `up`.
// kUnitStep says that there is one channel and no team, which makes every address in the sums a constant offset.
template <class T, bool kUnitStep>
__global__ void __launch_bounds__(kThreads)
    polyphase_kernel(const __grid_constant__ Polyphase<T> job, const unsigned period, const unsigned pieces) {
  const unsigned team = kUnitStep ? 1 : job.team;
  const unsigned channels = kUnitStep ? 1 : static_cast<unsigned>(job.channels);
  const unsigned round = blockIdx.x / pieces;
  const unsigned number = blockIdx.x % pieces * kThreads + threadIdx.x;
  const unsigned member = number % team;
  const unsigned channel = number / team % channels;
  const unsigned place = number / team / channels;  // within the period

  const unsigned counted = static_cast<unsigned>(job.first_output) + place;
  const ResamplingPhase phase = job.phases[counted % job.up];
  const Index advance = Index{period / job.up} * job.down;  // input rows from one of a thread's outputs to the next
  const Index row = Index{round} * kOutputs * advance + Index{counted / job.up} * job.down + phase.first + job.shift;
  const int steps = place < period ? (phase.taps - member + team - 1) / team : 0;
  const T* weight = job.weights + counted % job.up * team + member;
  const T* sample = job.in + (row + member) * channels + channel;
  const bool inside = row >= 0 && row + (kOutputs - 1) * advance + phase.taps <= job.rows;

  T totals[kOutputs] = {};
  for (int done = 0; done < steps; done += kPatch) {
    T sums[kOutputs] = {};
    const int end = smaller(done + kPatch, steps);
    if (inside) {
#pragma unroll 4
      for (int step = done; step < end; ++step, weight += job.up * team, sample += team * channels) {
        const T factor = __ldg(weight);
#pragma unroll
        for (int i = 0; i < kOutputs; ++i) sums[i] += factor * __ldg(sample + i * advance * channels);
      }
    } else {
#pragma unroll 1
      for (int step = done; step < end; ++step, weight += job.up * team, sample += team * channels) {
#pragma unroll
        for (int i = 0; i < kOutputs; ++i) {
          const Index own = row + member + Index{step} * team + i * advance;
          if (own >= 0 && own < job.rows) sums[i] += *weight * sample[i * advance * channels];
        }
      }
    }
#pragma unroll
    for (int i = 0; i < kOutputs; ++i) totals[i] += sums[i];
  }

  // A team adds up its sums. All 32 lanes must get here, for the shuffles.
#pragma unroll
  for (int i = 0; i < kOutputs; ++i) {
    for (unsigned distance = team / 2; distance > 0; distance /= 2)
      totals[i] += __shfl_xor_sync(kWholeWarp, totals[i], static_cast<int>(distance));
    const Index output = (Index{round} * kOutputs + i) * period + place;
    if (member == 0 && place < period && output < job.outputs) job.out[output * channels + channel] = totals[i];
  }
}

}  // namespace

template <class T>
void launch_polyphase(const Polyphase<T>& job, StreamHandle stream) {
  constexpr Index kLeastThreads = 4 * kThreads;  // of a round, so that its last block wastes little
  const Index threads_a_cycle = Index{job.up} * job.channels * job.team;
  const Index cycles = divide_up(kLeastThreads, threads_a_cycle);
  const Index period = cycles * job.up;
  const Index pieces = divide_up(smaller(period, job.outputs) * job.channels * job.team, kThreads);
  const auto kernel = job.channels * job.team == 1 ? polyphase_kernel<T, true> : polyphase_kernel<T, false>;
  kernel<<<static_cast<unsigned>(divide_up(job.outputs, kOutputs * period) * pieces), kThreads, 0, stream>>>(
      job, static_cast<unsigned>(period), static_cast<unsigned>(pieces));
}

template void launch_polyphase(const Polyphase<float>&, StreamHandle);
template void launch_polyphase(const Polyphase<double>&, StreamHandle);

}  // namespace gpukit
