// A mask as bits, and its runs: the stretches of ones within a row. Runs are numbered in the order of their elements.
#pragma once

#include "kernels/common/atomics.hpp"
#include "kernels/common/element.hpp"
#include "kernels/common/volume_stack.hpp"

namespace gpukit {

// Each row ends in at least one zero, so that no run passes from one row to the next. A zero word stands before the
// first row.
struct RunMask {
  static constexpr int kBits = 64;

  VolumeStack shape;
  Word64* bits;
  Index* earlier;  // for each word, how many runs start before it

  [[nodiscard]] GPUKIT_PORTABLE Index words_in_row() const { return shape.size.x / kBits + 1; }
  [[nodiscard]] GPUKIT_PORTABLE Index words() const { return shape.rows() * words_in_row(); }

  // For each of a word's elements, the bit of its left neighbour.
  [[nodiscard]] GPUKIT_PORTABLE Word64 lefts(Index word) const { return bits[word] << 1 | bits[word - 1] >> 63; }
  [[nodiscard]] GPUKIT_PORTABLE Word64 starts(Index word) const { return bits[word] & ~lefts(word); }

  // The last run that starts at a bit or before it; and the last that starts before it.
  [[nodiscard]] GPUKIT_PORTABLE Index run_at(Index word, int bit) const {
    return earlier[word] + count_ones(starts(word) << (63 - bit)) - 1;
  }
  [[nodiscard]] GPUKIT_PORTABLE Index run_before(Index word, int bit) const {
    return earlier[word] + count_ones(starts(word) & ((Word64{1} << bit) - 1)) - 1;
  }

  // -1 where the mask is 0.
  [[nodiscard]] GPUKIT_PORTABLE Index run_of(Index row, Index x) const {
    const Index word = row * words_in_row() + (x >> 6);
    const int bit = static_cast<int>(x & 63);
    return (bits[word] >> bit & 1) != 0 ? run_at(word, bit) : -1;
  }
};

// Whether a value of a mask belongs to an object. 0 and NaN, a missing value, do not.
GPUKIT_PORTABLE constexpr bool is_foreground(double value) { return value < 0 || value > 0; }

// An index is a word.
struct PackMask {
  static constexpr bool kLongCalls = true;

  RunMask runs;
  Elements values;
  bool zeros;  // the mask is that of the zeros

  GPUKIT_PORTABLE void operator()(Index word) const {
    const Index row = word / runs.words_in_row();
    const Index left = (word - row * runs.words_in_row()) * RunMask::kBits;
    const int count = static_cast<int>(smaller<Index>(RunMask::kBits, runs.shape.size.x - left));
    const Index first = row * runs.shape.size.x + left;
    const auto* const bytes = static_cast<const std::uint8_t*>(values.data) + first;
    Word64 bits = 0;
    if (values.type != DType::kBool && values.type != DType::kUint8) {
      for (int i = 0; i < count; ++i) bits |= Word64{is_foreground(values[first + i])} << i;
    } else if (count == RunMask::kBits && reinterpret_cast<std::uintptr_t>(bytes) % sizeof(Word64) == 0) {
      for (int i = 0; i < 8; ++i) bits |= flags_of(reinterpret_cast<const Word64*>(bytes)[i]) << 8 * i;
    } else {
      for (int i = 0; i < count; ++i) bits |= Word64{bytes[i] != 0} << i;
    }
    runs.bits[word] = !zeros ? bits : count == RunMask::kBits ? ~bits : ~bits & ((Word64{1} << count) - 1);
  }

 private:
  // A bit for each of eight bytes that is not 0. The sum carries into a byte's top bit, and the product gathers those.
  static GPUKIT_PORTABLE Word64 flags_of(Word64 eight) {
    constexpr Word64 kLowBits = 0x7F7F7F7F7F7F7F7F;
    const Word64 tops = (((eight & kLowBits) + kLowBits) | eight) & ~kLowBits;
    return (tops >> 7) * 0x0102040810204080 >> 56;
  }
};

struct CountStarts {
  RunMask runs;

  GPUKIT_PORTABLE void operator()(Index word) const { runs.earlier[word] = count_ones(runs.starts(word)); }
};

}  // namespace gpukit
