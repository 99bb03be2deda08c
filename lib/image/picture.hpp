// What the picture operations have in common: their input, their precision, their borders and their bands.
#pragma once

#include "kernels/common/stencil.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {

const Choices<Border>& border_choices();

// Refuses an input that is complex or empty; and one that is not H x W or H x W x channels.
void require_samples(const Request& request, size_t index = 0);
void require_picture(const Request& request, size_t index = 0);

// Refuses an array whose first two axes may not be Y and X.
void require_rows_first(const Request& request, size_t index = 0);

// The longest axis for the operations that compute positions in 32 bits.
constexpr Index kLongestSide = Index{1} << 29;
void require_short_sides(const Request& request);

// Copies the metadata to a moved or scaled picture, and has that rounded to the input's type when it is written.
void keep_meaning(const Spec& input, Spec& output);

// The integer type, if any, that the kernel rounds such a result to as it stores. A mask is always rounded, since a
// cast would take any trace of a pixel for true.
std::optional<DType> rounding_of(const Request& request);

// The input as a kernel reads it, when the arithmetic is in single or in double precision.
Spec sample_spec(const Spec& input, bool double_precision);

// sample_spec() in the precision that keeps every value of the first input and of --dtype: double for wide integers.
Spec faithful_sample_spec(const Request& request);

// The type in which such samples are filtered.
inline DType filtered_type(DType sample) { return floating_type(false, sample == DType::kFloat64); }

// A stencil over the whole input with an output of the same size.
Stencil stencil_over(const Spec& samples);

// The stretch of an axis of `size` that `count` outputs from `first` on read, if each reaches less than `reach` away.
std::pair<Index, Index> stretch_read(Index first, Index count, Index reach, Index size, Border border);

// The part of a stencil's work that gives one box of its output, cut along the first axis.
struct StencilTile {
  Stencil stencil;
  Box input;
};
StencilTile tile_of(const Stencil& stencil, const Shape& input, const Box& output);

}  // namespace gpukit
