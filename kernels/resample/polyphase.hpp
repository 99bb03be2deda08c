// A change of rate by up / down. In principle, up - 1 zeros go between the samples, a low-pass filter runs over them,
// and every down-th sum is kept. Only the weights that meet a sample are applied; those are one of `up` phases.
#pragma once

#include "kernels/common/portable.hpp"

namespace gpukit {

// Output q reads `taps` inputs from q / up * down + `first` on, where the phase is that of q % up.
struct ResamplingPhase {
  int first;
  int taps;
};

template <class T>
struct Polyphase {
  int up;
  int down;
  const ResamplingPhase* phases;

  // `team` neighbouring weights of one phase stand together, then those of the next phase. On a GPU, so many threads
  // share an output. It is a power of two.
  int team;
  const T* weights;

  const T* in;  // rows x channels, with zeros before and after
  Index rows;
  Index channels;
  Index shift;  // is added to the number of each input row

  T* out;  // outputs `first_output` and following
  Index first_output;
  Index outputs;
};

template <class T>
void launch_polyphase(const Polyphase<T>& job, StreamHandle stream);

}  // namespace gpukit
