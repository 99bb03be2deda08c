// The CPU's radix sort: a byte at a time, each thread counting and then moving a stretch of its own.
#pragma once

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "kernels/sort/keys.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// `carried`, if it has buffers, moves with the keys.
template <class Word>
void radix_sort(const RadixSort& sort, Alternating<Word>& keys, Alternating<Word>& carried, const Workers& workers) {
  constexpr int kDigits = 256;
  const Index stretch = std::max(kGrain, divide_up(sort.count, Index{4} * workers.threads()));
  std::vector<std::array<Index, kDigits>> places(static_cast<size_t>(divide_up(sort.count, stretch)));
  for (int shift = sort.begin; shift < sort.end; shift += 8) {
    const auto digit = [shift, mask = (1U << std::min(8, sort.end - shift)) - 1](Word key) {
      return key >> shift & mask;
    };
    workers.for_ranges(sort.count, stretch, [&](Index begin, Index end) {
      std::array<Index, kDigits> counts{};
      for (const Word key : std::span(keys.current + begin, keys.current + end)) ++counts[digit(key)];
      places[begin / stretch] = counts;
    });
    Index next = 0;
    bool all_alike = false;
    for (int value = 0; value < kDigits; ++value) {
      const Index first = next;
      for (auto& own : places) own[value] = std::exchange(next, next + own[value]);
      all_alike |= next - first == sort.count;
    }
    if (all_alike) continue;
    workers.for_ranges(sort.count, stretch, [&places, stretch, digit, keys, carried](Index begin, Index end) {
      std::array<Index, kDigits> own = places[begin / stretch];
      for (Index i = begin; i < end; ++i) {
        const Index place = own[digit(keys.current[i])]++;
        __builtin_prefetch(reinterpret_cast<const char*>(keys.spare + place) + 64, 1);
        keys.spare[place] = keys.current[i];
        if (carried.current != nullptr) carried.spare[place] = carried.current[i];
      }
    });
    std::swap(keys.current, keys.spare);
    std::swap(carried.current, carried.spare);
  }
}

}  // namespace gpukit
