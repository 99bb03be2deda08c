// The steps of a search for equal pixels, each a function of one index. The CPU and the GPU run the same ones.
#pragma once

#include "kernels/find/slide.hpp"

namespace gpukit {

// A picture as it is compared with another.
struct Pixels {
  Elements samples;
  Index width;
  Index channels;
  Index compared;   // channels; alpha counts only if both have it
  bool grey;        // its one level stands for each colour
  bool alpha_last;  // the last of those that are compared is alpha
  double gain;      // brings 8 bits to the scale of 16

  [[nodiscard]] GPUKIT_PORTABLE double at(Index pixel, Index c) const {
    const Index channel = alpha_last && c + 1 == compared ? channels - 1 : grey ? 0 : c;
    return samples[pixel * channels + channel] * gain + 0.0;  // the sum turns -0 into 0
  }
};

GPUKIT_PORTABLE std::uint64_t bits_of(double value) {
  union {
    double real;
    std::uint64_t bits;
  } both{std::isnan(value) ? -0.0 : value};  // all NaNs are alike
  return both.bits;
}

// A polynomial hash modulo the prime 2^61 - 1, which no pattern defeats as some do with 2^64.
struct Hash {
  static constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61) - 1;
  std::uint64_t value = 0;

  GPUKIT_PORTABLE static Hash reduced(std::uint64_t number) {
    number = (number & kPrime) + (number >> 61);
    return {number >= kPrime ? number - kPrime : number};
  }
  friend GPUKIT_PORTABLE Hash operator+(Hash a, Hash b) { return reduced(a.value + b.value); }
  friend GPUKIT_PORTABLE Hash operator-(Hash a, Hash b) { return reduced(a.value + kPrime - b.value); }
  friend GPUKIT_PORTABLE Hash operator*(Hash a, Hash b) {
    const auto product = static_cast<__uint128_t>(a.value) * b.value;
    return reduced((static_cast<std::uint64_t>(product) & kPrime) + static_cast<std::uint64_t>(product >> 61));
  }
};

struct PixelKeys {
  using Value = Hash;
  using Factor = Hash;
  Pixels pixels;

  GPUKIT_PORTABLE Hash operator[](Index pixel) const {
    std::uint64_t key = 0;
    for (Index c = 0; c < pixels.compared; ++c) {
      key ^= bits_of(pixels.at(pixel, c));
      key = (key ^ key >> 32) * 0xd6e8feb86659fd93;
      key ^= key >> 29;
    }
    return Hash::reduced(key);
  }
};

struct MarkEqual {
  const Hash* hashes;
  const Hash* wanted;
  std::uint8_t* marks;

  GPUKIT_PORTABLE void operator()(Index i) const { marks[i] = hashes[i].value == wanted->value ? 1 : 0; }
};

// The first pixels of two rectangles, which may be equal.
struct Pairing {
  Index a;
  Index b;
};

// Equal hashes prove nothing. An index is one row of one pairing.
struct Confirm {
  Pixels a;
  Pixels b;
  Index rows;
  Index columns;
  const Pairing* pairings;
  std::uint8_t* differs;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index from_a = pairings[index / rows].a + index % rows * a.width;
    const Index from_b = pairings[index / rows].b + index % rows * b.width;
    bool same = true;
    for (Index x = 0; x < columns; ++x) {
      for (Index c = 0; c < a.compared; ++c) same &= bits_of(a.at(from_a + x, c)) == bits_of(b.at(from_b + x, c));
    }
    if (!same) differs[index / rows] = 1;
  }
};

// A table with open addressing, in which each run of pixels finds those with the same hash.
struct RunTable {
  static constexpr std::uint32_t kNone = 0xffffffff;
  unsigned long long* keys;  // a hash plus 1; 0 if free
  unsigned* seen;            // for each picture, a bit for once and one for again
  Index size;                // a power of two

  GPUKIT_PORTABLE static unsigned long long claim(unsigned long long* place, unsigned long long key) {
#ifdef __CUDA_ARCH__
    return *place == key ? key : atomicCAS(place, 0, key);
#else
    unsigned long long found = __atomic_load_n(place, __ATOMIC_RELAXED);
    if (found == 0) __atomic_compare_exchange_n(place, &found, key, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return found;
#endif
  }

  // Returns whether the bit was set before. Looking first keeps a flat picture from queueing on one word.
  GPUKIT_PORTABLE static bool set_bit(unsigned* place, unsigned bit) {
#ifdef __CUDA_ARCH__
    return (*place & bit) != 0 || (atomicOr(place, bit) & bit) != 0;
#else
    return (__atomic_load_n(place, __ATOMIC_RELAXED) & bit) != 0 ||
           (__atomic_fetch_or(place, bit, __ATOMIC_RELAXED) & bit) != 0;
#endif
  }
};

// The first picture's runs take slots; the second's only look theirs up. Several cards share the hashes out.
struct EnterRuns {
  RunTable table;
  const Hash* hashes;
  bool second;
  unsigned share;
  unsigned shares;
  std::uint32_t* slots;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const unsigned long long key = hashes[i].value + 1;
    slots[i] = RunTable::kNone;
    if (static_cast<unsigned>(key >> 40) % shares != share) return;
    for (auto slot = static_cast<Index>(key) & (table.size - 1);; slot = (slot + 1) & (table.size - 1)) {
      const unsigned long long found = second ? table.keys[slot] : RunTable::claim(&table.keys[slot], key);
      if (found == 0 && second) return;
      if (found != 0 && found != key) continue;
      if (RunTable::set_bit(&table.seen[slot], second ? 4 : 1)) RunTable::set_bit(&table.seen[slot], second ? 8 : 2);
      slots[i] = static_cast<std::uint32_t>(slot);
      return;
    }
  }
};

struct KeepShared {
  RunTable table;
  bool unique;
  std::uint32_t* slots;

  GPUKIT_PORTABLE void operator()(Index i) const {
    if (slots[i] == RunTable::kNone) return;
    const unsigned seen = table.seen[slots[i]];
    if (unique ? seen != 5 : (seen & 4) == 0) slots[i] = RunTable::kNone;
  }
};

}  // namespace gpukit
