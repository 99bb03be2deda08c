// Values of any real type as unsigned keys in the same order, and the passes before and after a radix sort of those.
#pragma once

#include "kernels/common/element.hpp"

namespace gpukit {

using Key = std::uint64_t;

struct Keying {
  int bits;
  Key sign = 0;      // the sign bit, if there is one
  Key infinity = 0;  // its bits, for a floating type
  bool descending = false;
  bool indices = false;  // positions are wanted, so -0 must tie with 0

  [[nodiscard]] GPUKIT_PORTABLE Key all() const { return ~Key{0} >> (64 - bits); }

  [[nodiscard]] GPUKIT_PORTABLE Key read(const void* values, Index i) const {
    return bits == 8    ? static_cast<const std::uint8_t*>(values)[i]
           : bits == 16 ? static_cast<const std::uint16_t*>(values)[i]
           : bits == 32 ? static_cast<const std::uint32_t*>(values)[i]
                        : static_cast<const Key*>(values)[i];
  }

  GPUKIT_PORTABLE void write(void* values, Index i, Key value) const {
    if (bits == 8) static_cast<std::uint8_t*>(values)[i] = static_cast<std::uint8_t>(value);
    if (bits == 16) static_cast<std::uint16_t*>(values)[i] = static_cast<std::uint16_t>(value);
    if (bits == 32) static_cast<std::uint32_t*>(values)[i] = static_cast<std::uint32_t>(value);
    if (bits == 64) static_cast<Key*>(values)[i] = value;
  }

  // Every NaN gets the last key.
  [[nodiscard]] GPUKIT_PORTABLE Key key_of(Key value) const {
    if (infinity != 0 && (value & ~sign) > infinity) return all();
    if (infinity != 0 && indices && value == sign) value = 0;
    return value ^ (infinity != 0 && (value & sign) != 0 ? all() : sign) ^ (descending ? all() : 0);
  }

  [[nodiscard]] GPUKIT_PORTABLE Key value_of(Key key) const {
    if (descending && (infinity == 0 || key != all())) key ^= all();
    return key ^ (infinity != 0 && (key & sign) == 0 ? all() : sign);
  }
};

struct SortRows {
  Keying keying;
  Index length;
  const void* in;
  void* out;

  // Puts the element from `column` at a position of the result.
  GPUKIT_PORTABLE void place(Index position, Index column) const {
    if (keying.indices) {
      static_cast<Index*>(out)[position] = column;
    } else {
      keying.write(out, position, keying.read(in, position - position % length + column));
    }
  }
};

// For short rows: an element counts those that belong before it.
struct RankInRow : SortRows {
  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index start = i - i % length;
    const Key own = keying.key_of(keying.read(in, i));
    int rank = 0;
    for (Index j = start; j < start + length; ++j) {
      const Key other = keying.key_of(keying.read(in, j));
      rank += other < own || (other == own && j < i) ? 1 : 0;
    }
    place(start + rank, i - start);
  }
};

// A word is row, key and column, from the top down. Where 64 bits are too few, the keys stand apart in `keys`.
template <class Word>
struct SortWords : SortRows {
  Word* words;
  Key* keys;
  int row_bits;
  int key_bits;     // 0 if they stand apart
  int column_bits;  // 0 if only the values are wanted, and the word has them
};

template <class Word>
struct PackWords : SortWords<Word> {
  GPUKIT_PORTABLE void operator()(Index i) const {
    const Key key = this->keying.key_of(this->keying.read(this->in, i));
    const Index row = this->row_bits > 0 ? i / this->length : 0;
    Key word = this->key_bits > 0 ? key << this->column_bits : 0;
    if (this->row_bits > 0) word |= static_cast<Key>(row) << (this->key_bits + this->column_bits);
    if (this->column_bits > 0) word |= static_cast<Key>(i - row * this->length);
    if (this->key_bits == 0) this->keys[i] = key;
    this->words[i] = static_cast<Word>(word);
  }
};

template <class Word>
struct UnpackWords : SortWords<Word> {
  GPUKIT_PORTABLE void operator()(Index i) const {
    const Key word = this->words[i];
    if (this->column_bits > 0) return this->place(i, static_cast<Index>(word & ((Key{1} << this->column_bits) - 1)));
    this->keying.write(this->out, i, this->keying.value_of(word & this->keying.all()));
  }
};

// NumPy's linear quantile of each sorted row.
struct PickQuantile {
  Elements sorted;
  Index length;
  double share;
  bool skips_nan;
  double* out;

  GPUKIT_PORTABLE void operator()(Index row) const {
    const Index start = row * length;
    Index numbers = 0;  // the NaNs come after them
    for (Index end = length; numbers < end;) {
      const Index middle = (numbers + end) / 2;
      if (std::isnan(sorted[start + middle])) {
        end = middle;
      } else {
        numbers = middle + 1;
      }
    }
    if (numbers == 0 || (numbers < length && !skips_nan)) {
      out[row] = sorted[start + length - 1];
      return;
    }
    const double place = share * static_cast<double>(numbers - 1);
    const double part = place - std::floor(place);
    const double low = sorted[start + static_cast<Index>(place)];
    const double high = sorted[start + static_cast<Index>(std::ceil(place))];
    out[row] = low == high ? low : low * (1 - part) + high * part;
  }
};

// Two buffers, between which a radix sort moves its items. They end in `current`.
template <class T>
struct Alternating {
  T* current = nullptr;
  T* spare = nullptr;
};

// Stable, by bits `begin` to `end`. These return CUDA's status. With null scratch they only set its size.
struct RadixSort {
  Index count;
  int begin;
  int end;
  void* scratch;
  size_t scratch_bytes;
};
template <class Word>
int launch_radix_sort(RadixSort& sort, Alternating<Word>& words, StreamHandle stream);
int launch_radix_sort(RadixSort& sort, Alternating<Key>& keys, Alternating<Key>& words, StreamHandle stream);
int launch_radix_sort(RadixSort& sort, const float* in, float* out, StreamHandle stream);

}  // namespace gpukit
