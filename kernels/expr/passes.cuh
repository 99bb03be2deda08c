// The bodies of an expression's kernels. gpukit writes a Pass, which loads the operands of kWidth neighbouring elements
// in wide accesses, and computes an element from its operands. A thread loads kDepth such groups before it computes
// any, so that enough loads are in flight. Bound by memory, unless the expression is long.
// Other loops are not unrolled, since that would double the time that NVRTC takes.
#pragma once

#include "kernels/expr/folds.hpp"

namespace fused {

constexpr int kThreads = 256;

template <class T, int kWidth>
struct alignas(sizeof(T) * kWidth < 16 ? sizeof(T) * kWidth : 16) Pack {
  T values[kWidth];
};

// How a reduction of `outputs` runs of `length` values is dealt out. Each output has `parts` partial states, and each
// of those comes from a team of neighbouring threads.
struct Deal {
  Index outputs;
  Index length;
  Index parts;
  Index team;  // a power of two
  void* states;
};

struct Target {
  void* out;
  unsigned* faults;
};

GPUKIT_FUSED void report(const Target& target, unsigned faults) {
  if (faults != 0) atomicOr(target.faults, faults);
}

// Calls use(operands, group) for kDepth groups from `first` on, `stride` apart, as far as they lie below `end`.
template <class Pass, class Use>
GPUKIT_FUSED void for_groups(const Pass& pass, Index first, Index stride, Index end, const Use& use) {
  typename Pass::Operands operands[Pass::kDepth][Pass::kWidth];
#pragma unroll
  for (int step = 0; step < Pass::kDepth; ++step) {
    if (first + step * stride < end) pass.load((first + step * stride) * Pass::kWidth, operands[step]);
  }
#pragma unroll
  for (int step = 0; step < Pass::kDepth; ++step) {
    if (first + step * stride < end) use(operands[step], first + step * stride);
  }
}

template <class Pass>
GPUKIT_FUSED void map(const Pass& pass, const Target& target, Index count) {
  using Results = Pack<typename Pass::Result, Pass::kWidth>;
  unsigned faults = 0;
  for_groups(pass, Index{blockIdx.x} * kThreads * Pass::kDepth + threadIdx.x, kThreads, count / Pass::kWidth,
             [&](const auto& operands, Index group) {
               Results results;
#pragma unroll
               for (int k = 0; k < Pass::kWidth; ++k) results.values[k] = pass.compute(operands[k], faults);
               static_cast<Results*>(target.out)[group] = results;
             });
  report(target, faults);
}

// The same for a condition, a bit an element. Neighbouring lanes put their bits together into a byte.
template <class Pass>
GPUKIT_FUSED void map_to_bits(const Pass& pass, const Target& target, Index count) {
  constexpr int kLanes = 8 / Pass::kWidth;
  const Index groups = count / Pass::kWidth;
  unsigned faults = 0;
  for_groups(pass, Index{blockIdx.x} * kThreads * Pass::kDepth + threadIdx.x, kThreads, groups,
             [&](const auto& operands, Index group) {
               unsigned bits = 0;
#pragma unroll
               for (int k = 0; k < Pass::kWidth; ++k) bits |= pass.compute(operands[k], faults) ? 1U << k : 0;
               const Index busy = groups - (group - threadIdx.x % 32);
               for (int lanes = 1; lanes < kLanes; lanes *= 2)
                 bits |= __shfl_down_sync(busy < 32 ? (1U << busy) - 1 : ~0U, bits, lanes) << lanes * Pass::kWidth;
               if (group % kLanes == 0) static_cast<unsigned char*>(target.out)[group / kLanes] = bits;
             });
  report(target, faults);
}

// Leaves the merged state with each team's first thread. All of a block's threads must call it.
template <class State>
GPUKIT_FUSED void merge_team(State& state, Index team) {
  __shared__ State shared[kThreads];
  const auto member = static_cast<int>(threadIdx.x & (team - 1));
#pragma unroll 1
  for (int half = static_cast<int>(team) / 2; half > 0; half /= 2) {
    if (member >= half && member < 2 * half) shared[threadIdx.x] = state;
    __syncthreads();
    if (member < half) state.merge(shared[threadIdx.x + half]);
  }
}

template <class State>
GPUKIT_FUSED void deliver(const State& state, const Target& target, const Deal& deal, Index output, Index part,
                          unsigned& faults) {
  if (deal.parts > 1) {
    static_cast<State*>(deal.states)[output * deal.parts + part] = state;
  } else {
    static_cast<decltype(state.result(faults))*>(target.out)[output] = state.result(faults);
  }
}

// An output's values are neighbours, and so are its threads.
template <class State, class Pass>
GPUKIT_FUSED void fold_rows(const Pass& pass, const Target& target, const Deal& deal) {
  const Index thread = Index{blockIdx.x} * kThreads + threadIdx.x;
  const Index lanes = deal.team * deal.parts;
  const Index output = thread / lanes;
  const Index begin = output * (deal.length / Pass::kWidth);
  const Index end = output < deal.outputs ? begin + deal.length / Pass::kWidth : 0;
  unsigned faults = 0;
  State state = State::none();
#pragma unroll 1
  for (Index first = begin + thread % lanes; first < end; first += lanes * Pass::kDepth) {
    for_groups(pass, first, lanes, end, [&](const auto& operands, Index group) {
#pragma unroll
      for (int k = 0; k < Pass::kWidth; ++k)
        state.merge(State::of(pass.compute(operands[k], faults), (group - begin) * Pass::kWidth + k));
    });
  }
  merge_team(state, deal.team);
  if (output < deal.outputs && thread % deal.team == 0)
    deliver(state, target, deal, output, thread % lanes / deal.team, faults);
  report(target, faults);
}

// Neighbouring values belong to neighbouring outputs, so a thread keeps kWidth states and has no team.
template <class State, class Pass>
GPUKIT_FUSED void fold_columns(const Pass& pass, const Target& target, const Deal& deal) {
  const Index thread = Index{blockIdx.x} * kThreads + threadIdx.x;
  const Index across = deal.outputs / Pass::kWidth;
  const Index stride = across * deal.parts;
  if (thread >= stride) return;
  unsigned faults = 0;
  State states[Pass::kWidth];
  for (State& state : states) state = State::none();
  Index position = thread / across;
#pragma unroll 1
  for (Index first = thread; first < across * deal.length; first += stride * Pass::kDepth) {
    for_groups(pass, first, stride, across * deal.length, [&](const auto& operands, Index /*group*/) {
#pragma unroll
      for (int k = 0; k < Pass::kWidth; ++k) states[k].merge(State::of(pass.compute(operands[k], faults), position));
      position += deal.parts;
    });
  }
#pragma unroll
  for (int k = 0; k < Pass::kWidth; ++k)
    deliver(states[k], target, deal, thread % across * Pass::kWidth + k, thread / across, faults);
  report(target, faults);
}

// A team merges the parts of one output.
template <class State>
GPUKIT_FUSED void finish(const Target& target, const Deal& deal) {
  const Index thread = Index{blockIdx.x} * kThreads + threadIdx.x;
  const Index output = thread / deal.team;
  State state = State::none();
#pragma unroll 1
  for (Index part = thread % deal.team; output < deal.outputs && part < deal.parts; part += deal.team)
    state.merge(static_cast<const State*>(deal.states)[output * deal.parts + part]);
  merge_team(state, deal.team);
  unsigned faults = 0;
  if (output < deal.outputs && thread % deal.team == 0) deliver(state, target, {.parts = 1}, output, 0, faults);
  report(target, faults);
}

}  // namespace fused
