#include "lib/io/sound/samples.hpp"

#include "lib/arrays/conversion.hpp"
#include "lib/core/text.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit::io {

int bits_of_type(DType dtype) {
  const bool samples = dtype == DType::kUint8 || dtype == DType::kInt16 || dtype == DType::kInt32;
  return samples ? 8 * static_cast<int>(size_of(dtype)) : 0;
}

int sample_bits(const Spec& spec, const OutputSettings& settings) {
  return settings.sound_bits.value_or(bits_of_type(spec.dtype) > 0 ? bits_of_type(spec.dtype)
                                                                   : spec.metadata.origin.sound_bits);
}

double sample_rate_of(const Spec& spec, const OutputSettings& settings) {
  return spec.metadata.sample_rate > 0 ? spec.metadata.sample_rate : settings.sample_rate.value_or(0);
}

void require_samples(const Spec& spec, const std::string& name) {
  if (is_floating(spec.dtype) || (spec.metadata.sample_rate == 0 && bits_of_type(spec.dtype) > 0)) return;
  refuse("the result is {}, but samples lie between -1 and 1. For integer samples in {}, use --bits, not --dtype.",
         name_of(spec.dtype), name);
}

// A value of exactly 1 becomes the highest level, and does not count as clipped.
Index quantise(const std::byte* values, DType dtype, int bits, std::span<std::int32_t> levels, const Workers& workers) {
  const double full = std::ldexp(1.0, bits - 1);
  const double gain = bits_of_type(dtype) > 0 ? std::ldexp(full, 1 - bits_of_type(dtype)) : full;
  const double zero = dtype == DType::kUint8 ? 128 : 0;
  std::atomic<Index> clipped = 0;
  workers.for_ranges(std::ssize(levels), kGrain, [&](Index begin, Index end) {
    std::vector<double> samples(static_cast<size_t>(end - begin));
    cast_values({values + begin * size_of(dtype), dtype, samples.data(), DType::kFloat64, end - begin},
                workers.with_threads(1));
    Index own = 0;
    vectorised([&, in = samples.data(), out = levels.data() + begin, count = end - begin] {
      for (Index i = 0; i < count; ++i) {
        const double level = std::rint((in[i] - zero) * gain);
        own += std::abs(level) <= full ? 0 : 1;
        out[i] = static_cast<std::int32_t>(std::isnan(level) ? 0 : smaller(larger(level, -full), full - 1));
      }
    });
    clipped += own;
  });
  return clipped;
}

void note_clipped(Index count, const Beginning& beginning) {
  if (count > 0)
    beginning.note(fmt::format("clipped {} outside -1 to 1. To lower the level, end the chain with: then eval 'x / 2'",
                               counted(count, "sample")));
}

}  // namespace gpukit::io
