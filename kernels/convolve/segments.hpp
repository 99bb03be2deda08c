// A long kernel along a signal, by overlap-save within one block: a segment is transformed, multiplied by the weights'
// spectrum and transformed back without leaving the chip. The weights are real, so two segments travel as one.
//
// A transform spreads the rounding errors of loud values over quiet ones. So a pair of segments whose range is too wide
// for one precision is left pending for the next, and in the end for plain sums. So is one that has a NaN.
#pragma once

#include "kernels/common/number.hpp"
#include "kernels/convolve/direct.hpp"

namespace gpukit {

constexpr int kSegment = 4096;
constexpr Index kFewestSegmentTaps = 32;  // the range is measured over stretches of so many samples
constexpr Index kMostSegmentTaps = 3073;  // a quarter of each segment is then output

template <class Sample>
struct SegmentPairs {
  Stencil stencil;  // of one row of weights
  const Sample* in;
  Sample* out;
  std::uint8_t* pending;  // one for each pair

  [[nodiscard]] GPUKIT_PORTABLE Index outputs() const { return kSegment - stencil.columns + 1; }  // of a segment
  [[nodiscard]] GPUKIT_PORTABLE Index pairs_a_line() const { return divide_up(stencil.out_width, 2 * outputs()); }
  [[nodiscard]] GPUKIT_PORTABLE Index count() const { return stencil.out_height * pairs_a_line() * stencil.channels; }
};

// The arithmetic of one attempt.
template <class T>
struct SegmentPrecision {
  const Complex<T>* twiddles;
  const Complex<T>* spectrum;  // of the weights, conjugated, and divided by kSegment
  int most_bits;               // from the quietest stretch that is not silent to the loudest
  bool only_pending;
};

// Returns false, having done nothing, if the card has too little shared memory.
template <class Sample, class T>
bool launch_segment_transforms(const SegmentPairs<Sample>& pairs, const SegmentPrecision<T>& precision,
                               StreamHandle stream);

template <class Sample>
void launch_pending_sums(const SegmentPairs<Sample>& pairs, const Sample* weights, StreamHandle stream);

}  // namespace gpukit
