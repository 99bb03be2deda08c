// One round of coarsening: unknowns pair up along their strongest links, and each pair's rows and columns are added.
// Every step is a function of one index that reads only what earlier steps wrote, so the result never varies.
#pragma once

#include "kernels/sparse/matrix.hpp"

namespace gpukit {

// In place of a partner or a group.
constexpr std::int32_t kNobody = -1;
constexpr std::int32_t kLeftOut = -2;  // so dominant that smoothing alone settles it

template <class T>
struct StartPairing {
  SparseMatrix<T> a;
  double* lightness;  // 1 over the diagonal
  std::int32_t* partners;

  GPUKIT_PORTABLE void operator()(Index row) const {
    double diagonal = 0;
    double rest = 0;
    for (Index k = a.offsets[row]; k < a.offsets[row + 1]; ++k)
      (a.columns[k] == row ? diagonal : rest) += magnitude(a.values[k]);
    lightness[row] = diagonal > 0 ? 1 / diagonal : 0;
    partners[row] = diagonal == 0 || diagonal > 5 * rest ? kLeftOut : kNobody;
  }
};

// A link's strength is its weight over the lighter of the two diagonals, roughly. Smoothing then evens out a strong
// pair, which is what lets one coarse unknown stand for both. Two heavy regions with a weak link between them stay
// apart.
template <class T>
struct Propose {
  SparseMatrix<T> a;
  const double* lightness;
  const std::int32_t* partners;
  double sign;  // of the diagonal
  double weakest;
  bool hermitian;
  std::int32_t* choices;

  // Both ends rank a link alike. Among links of about one strength, those come first that tile a regular grid.
  static GPUKIT_PORTABLE std::uint64_t rank(double strength, std::uint32_t low, std::uint32_t high) {
    const std::uint64_t octave = __builtin_bit_cast(std::uint64_t, 1.3 * strength) >> 52;
    const std::uint32_t distance = high - low;
    const std::uint64_t tiles = ~(low / distance) & 1;
    const std::uint64_t lot = (low * 0x9e3779b1U ^ high * 0x85ebca6bU) * 0xc2b2ae35U >> 13;
    return octave << 52 | tiles << 51 | std::uint64_t{~distance} << 19 | lot;
  }

  GPUKIT_PORTABLE void operator()(Index row) const {
    std::int32_t choice = kNobody;
    std::uint64_t best = 0;
    double chosen = 0;
    double strongest = 0;
    for (Index k = a.offsets[row], end = partners[row] == kNobody ? a.offsets[row + 1] : k; k < end; ++k) {
      const std::int32_t other = a.columns[k];
      if (other == row) continue;
      const double weight = hermitian ? real_part(a.values[k]) : real_part(a.values[k] + a.entry(other, row)) / 2;
      const double strength = -sign * weight * (lightness[row] + lightness[other]);
      if (partners[other] != kLeftOut) strongest = larger(strongest, strength);
      if (partners[other] != kNobody || !(strength > weakest)) continue;
      const std::uint64_t key = rank(strength, smaller<Index>(row, other), larger<Index>(row, other));
      if (key > best) best = key, choice = other, chosen = strength;
    }
    choices[row] = chosen >= 0.2 * strongest ? choice : kNobody;
  }
};

// Mutual choices become pairs. The first of a pair, or an unknown that is alone, leads a group.
struct Accept {
  const std::int32_t* choices;
  std::int32_t* partners;
  Index* leads;  // null before the last try

  GPUKIT_PORTABLE void operator()(Index row) const {
    if (choices[row] >= 0 && choices[choices[row]] == row) partners[row] = choices[row];
    if (leads != nullptr) leads[row] = partners[row] == kNobody || partners[row] > row ? 1 : 0;
  }
};

struct FormGroups {
  const std::int32_t* partners;
  const Index* numbers;  // of the groups, at their leaders
  const double* lightness;
  std::int32_t* groups;
  std::int32_t* pairs;
  double* group_lightness;  // 1 over the sum of the members' diagonals, since those are what smoothing goes by

  GPUKIT_PORTABLE void operator()(Index row) const {
    const std::int32_t partner = partners[row];
    const Index leader = partner < 0 ? row : smaller<Index>(row, partner);
    const Index group = partner == kLeftOut ? kNobody : numbers[leader];
    groups[row] = static_cast<std::int32_t>(group);
    if (group < 0 || leader != row) return;
    pairs[2 * group] = static_cast<std::int32_t>(row);
    pairs[2 * group + 1] = partner;
    group_lightness[group] = partner < 0 ? lightness[row] : 1 / (1 / lightness[row] + 1 / lightness[partner]);
  }
};

// A pair's two rows as one, with sorted columns. Without `columns` it only counts them, into `offsets`.
template <class T>
struct MergeRows {
  static constexpr int kAtOnce = 48;
  SparseMatrix<T> a;
  const std::int32_t* pairs;
  const std::int32_t* groups;
  Index* offsets;
  std::int32_t* columns = nullptr;
  T* values = nullptr;

  // Sorts in the lowest kAtOnce columns past `done`, and returns their number.
  GPUKIT_PORTABLE int gather(Index group, std::int32_t done, std::int32_t* found, T* sums) const {
    int count = 0;
    for (Index member = 2 * group; member < 2 * group + 2 && pairs[member] >= 0; ++member) {
      for (Index k = a.offsets[pairs[member]], end = a.offsets[pairs[member] + 1]; k < end; ++k) {
        const std::int32_t column = groups[a.columns[k]];
        if (column <= done) continue;
        int at = count;
        while (at > 0 && found[at - 1] >= column) --at;
        if (at == kAtOnce) continue;
        if (at == count || found[at] != column) {
          count = smaller(count + 1, int{kAtOnce});
          for (int i = count - 1; i > at; --i) found[i] = found[i - 1];
          for (int i = count - 1; i > at && values != nullptr; --i) sums[i] = sums[i - 1];
          found[at] = column;
          if (values != nullptr) sums[at] = a.values[k];
        } else if (values != nullptr) {
          sums[at] += a.values[k];
        }
      }
    }
    return count;
  }

  GPUKIT_PORTABLE void operator()(Index group) const {
    std::int32_t found[kAtOnce];
    T sums[kAtOnce];
    Index at = columns != nullptr ? offsets[group] : 0;
    for (int count = kAtOnce, done = kNobody; count == kAtOnce; at += count) {
      count = gather(group, done, found, sums);
      for (int i = 0; i < count && columns != nullptr; ++i) columns[at + i] = found[i], values[at + i] = sums[i];
      if (count > 0) done = found[count - 1];
    }
    if (columns == nullptr) offsets[group] = at;
  }
};

// These two fold a further round into the maps between a level's unknowns and their groups.
struct Regroup {
  const std::int32_t* further;
  std::int32_t* groups;

  GPUKIT_PORTABLE void operator()(Index row) const {
    if (groups[row] >= 0) groups[row] = further[groups[row]];
  }
};

struct JoinMembers {
  const std::int32_t* pairs;
  const std::int32_t* members;  // `width` for each group, some of them kNobody
  Index width;
  std::int32_t* joined;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const std::int32_t group = pairs[i / width];
    joined[i] = group < 0 ? kNobody : members[group * width + i % width];
  }
};

struct FreeAll {
  std::int32_t* partners;

  GPUKIT_PORTABLE void operator()(Index row) const { partners[row] = kNobody; }
};

}  // namespace gpukit
