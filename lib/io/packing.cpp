#include "lib/io/packing.hpp"

#include "lib/arrays/conversion.hpp"
#include "lib/io/calibration.hpp"
#include "lib/io/files/scanner.hpp"

namespace gpukit::io {

Packing Packing::with_gaps_restored(const Spec& spec) {
  const Metadata& meaning = spec.metadata;
  if (!meaning.no_data || !meaning.origin.integer_type || !is_floating(spec.dtype)) return {spec.dtype};
  return {spec.dtype, *meaning.origin.integer_type, meaning.no_data};
}

void Packing::pack(const std::byte* values, std::byte* stored, Index count, const Workers& workers) const {
  const Index size = size_of(to);
  const std::span bytes(stored, static_cast<size_t>(count * size));
  const Workers alone = workers.with_threads(1);
  if (from == to) {
    std::copy_n(values, bytes.size(), stored);
  } else {
    cast_values({values, from, stored, to, count}, alone);
  }
  if (gap) {
    alignas(8) std::array<std::byte, 8> marker{};
    cast_values({&*gap, DType::kFloat64, marker.data(), to, 1}, alone);
    visit_real(from, [&]<class T>(T) {
      for (Index i = 0; i < count; ++i) {
        if (std::isnan(reinterpret_cast<const T*>(values)[i])) std::copy_n(marker.begin(), size, stored + i * size);
      }
    });
  }
  if (true_is_white) std::ranges::replace(bytes, std::byte{1}, std::byte{UINT8_MAX});
  if (flips_signs) flip_signs(bytes, size);
  if (big_endian) swap_values(bytes, to);
}

}  // namespace gpukit::io
