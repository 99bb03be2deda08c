// From a result's values to the numbers that a file stores.
#pragma once

#include "lib/device/workspace.hpp"

namespace gpukit::io {

struct Packing {
  DType from = DType::kFloat32;
  DType to = from;
  std::optional<double> gap;   // the integer that stands for NaN
  bool true_is_white = false;  // booleans become 0 and 255
  bool flips_signs = false;
  bool big_endian = false;

  // Integers that were read as floats only for their gaps' sake become integers again.
  static Packing with_gaps_restored(const Spec& spec);

  [[nodiscard]] bool changes_bytes() const {
    return from != to || true_is_white || flips_signs || (big_endian && size_of(to) > 1);
  }

  // On the caller's thread. The two places differ.
  void pack(const std::byte* values, std::byte* stored, Index count, const Workers& workers) const;
};

}  // namespace gpukit::io
