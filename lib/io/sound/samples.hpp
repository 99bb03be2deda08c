// What the writers of sound and of radio samples share.
#pragma once

#include "lib/io/array_writer.hpp"

namespace gpukit::io {

// The integer types that are samples as they stand, as SciPy writes them. 0 for any other.
int bits_of_type(DType dtype);

// The size of the integers that a file is to hold: that of --bits, of the type or of the input's file. 0 for floats.
int sample_bits(const Spec& spec, const OutputSettings& settings);

// The result's own, or else that of --rate; 0 if neither has one.
double sample_rate_of(const Spec& spec, const OutputSettings& settings);

// Refuses integers that are no samples as they stand.
void require_samples(const Spec& spec, const std::string& name);

// Rounds real values from -1 to 1 to signed integers of so many bits. Returns how many it had to clip.
Index quantise(const std::byte* values, DType dtype, int bits, std::span<std::int32_t> levels, const Workers& workers);

void note_clipped(Index count, const Beginning& beginning);

}  // namespace gpukit::io
