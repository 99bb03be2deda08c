// What the picture operations have in common: their input, their precision, their borders and their bands.
#pragma once

#include "kernels/common/stencil.hpp"
#include "lib/core/operation.hpp"

namespace gpukit {

const Choices<Border>& border_choices();

// Refuses an input that is not a real, non-empty array of rank `lowest_rank` to 3.
void require_picture(const Request& request, size_t lowest_rank = 2);

// The input as a kernel reads it, when the arithmetic is in single or in double precision.
Spec sample_spec(const Spec& input, bool double_precision);

// The type in which such samples are filtered.
inline DType filtered_type(DType sample) { return floating_type(false, sample == DType::kFloat64); }

// A stencil over the whole input with an output of the same size. A signal is one row.
Stencil stencil_over(const Spec& samples);

// The part of a stencil's work that gives one box of its output, cut along the first axis.
struct Band {
  Stencil stencil;
  Box input;
};
Band band_of(const Stencil& stencil, const Shape& input, const Box& output);

}  // namespace gpukit
