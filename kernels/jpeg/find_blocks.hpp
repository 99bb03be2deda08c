// Finding where each block of a scan starts, on thousands of threads.
//
// The scan is cut into short parts. A reader that starts in the wrong state soon falls into step with the true codes
// by chance, and then stays in step (Weissenberger and Schmidt, 2021). So each part is first read from a guess, and
// then again from the state in which its predecessor ended, until all of those agree. An index is a part.
#pragma once

#include "kernels/common/atomics.hpp"
#include "kernels/common/running_sums.hpp"
#include "kernels/jpeg/symbols.hpp"

namespace gpukit::jpeg {

// What the passes have found. It only rises, and later passes do nothing once it has.
enum Verdict : std::uint8_t { kSound, kDoubtful, kOutOfStep };

// An interval is the stretch between two restart markers, or the whole scan. Its first state is known.
struct Part {
  static constexpr unsigned kMostBytes = 128;

  unsigned begin;  // in bits
  int first;       // the first part of its interval
  int interval;
};

// The blocks that start in some parts, and each component's change in DC over them. These sums may wrap round.
struct Progress {
  unsigned blocks;
  unsigned dc[kMostComponents];

  GPUKIT_PORTABLE void operator+=(const Progress& other) {
    blocks += other.blocks;
    for (int c = 0; c < kMostComponents; ++c) dc[c] += other.dc[c];
  }

  GPUKIT_PORTABLE void operator-=(const Progress& other) {
    blocks -= other.blocks;
    for (int c = 0; c < kMostComponents; ++c) dc[c] -= other.dc[c];
  }

  // Returns the block's DC. No index varies, so a card can keep the sums in registers.
  GPUKIT_PORTABLE int add_block(int component, int change) {
    ++blocks;
    unsigned own = 0;
    for (int c = 0; c < kMostComponents; ++c) {
      if (c == component) own = dc[c] += static_cast<unsigned>(change);
    }
    return static_cast<int>(own);
  }
};

struct BlockStart {
  unsigned position;  // of its first AC symbol
  int dc;
};

// A state is the block, the coefficient, and how far the last symbol reached into the next part, in 16 bits. A part's
// link has the state that it was last read from, and above that the state that this led to. One store sets both.
struct PartedScan {
  static constexpr bool kLongCalls = true;

  Scan scan;
  const Part* parts;  // and one more, where the scan ends
  unsigned* links;
  unsigned* verdict;

  [[nodiscard]] GPUKIT_PORTABLE bool starts_interval(Index part) const { return parts[part].first == part; }
  [[nodiscard]] GPUKIT_PORTABLE unsigned entry_of(Index part) const { return atomic_read(links + part) & 0xffff; }
  [[nodiscard]] GPUKIT_PORTABLE unsigned exit_of(Index part) const { return atomic_read(links + part) >> 16; }

  [[nodiscard]] GPUKIT_PORTABLE bool is_in_step(Index part) const {
    return starts_interval(part) || entry_of(part) == exit_of(part - 1);
  }

  [[nodiscard]] GPUKIT_PORTABLE Cursor cursor_at(Index part, unsigned state) const {
    return {{scan.words, parts[part].begin + (state & 31)},
            static_cast<int>(state >> 11),
            static_cast<int>(state >> 5 & 63)};
  }

  GPUKIT_PORTABLE void link(Index part, unsigned entry) const {
    Cursor cursor = cursor_at(part, entry);
    const unsigned end = parts[part + 1].begin;
    while (cursor.bits.position() < end) cursor.next(scan);
    const unsigned state =
        static_cast<unsigned>(cursor.block << 11 | cursor.zigzag << 5) | (cursor.bits.position() - end);
    atomic_write(links + part, state << 16 | entry);
  }
};

struct GuessStates : PartedScan {
  GPUKIT_PORTABLE void operator()(Index part) const { link(part, 0); }
};

// Carries a correction forward until it changes nothing. Threads may overtake each other, so one pass may not do.
struct CorrectStates : PartedScan {
  static constexpr int kMostParts = 256;

  GPUKIT_PORTABLE void operator()(Index first) const {
    for (Index part = first; part < first + kMostParts && !is_in_step(part); ++part) link(part, exit_of(part - 1));
  }
};

struct CountBlocks : PartedScan {
  Progress* progress;

  GPUKIT_PORTABLE void operator()(Index part) const {
    if (!is_in_step(part)) atomic_raise<unsigned>(verdict, kOutOfStep);
    Progress own{};
    Cursor cursor = cursor_at(part, entry_of(part));
    for (const unsigned end = parts[part + 1].begin; cursor.bits.position() < end;) {
      const int component = scan.component_of(cursor.block);
      if (const auto [zigzag, value] = cursor.next(scan); zigzag == 0) own.add_block(component, value);
    }
    progress[part] = own;
  }
};

// Where all blocks have the same codes, a reader can never find out which block of a unit it is in. The states are then
// sought as if a unit had one block, and the count of the blocks before a part gives the missing place.
struct PlaceInUnits : PartedScan {
  PartedScan unplaced;
  RunningSums<Progress> progress;

  GPUKIT_PORTABLE void operator()(Index part) const {
    const unsigned entry = unplaced.entry_of(part);
    const unsigned started = progress.before(part).blocks - progress.before(parts[part].first).blocks;
    const unsigned ended = started - (cursor_at(part, entry).zigzag > 0 ? 1 : 0);
    link(part, ended % static_cast<unsigned>(scan.unit_blocks) << 11 | entry);
  }
};

// Damage shows here: an interval must have just its number of blocks, and they must end in its last byte.
struct NoteBlockStarts : PartedScan {
  RunningSums<Progress> progress;
  unsigned interval_blocks;
  unsigned all_blocks;
  BlockStart* starts;

  GPUKIT_PORTABLE void operator()(Index part) const {
    if (atomic_read(verdict) != kSound) return;
    Progress own = progress.before(part);
    own -= progress.before(parts[part].first);
    const unsigned first_block = static_cast<unsigned>(parts[part].interval) * interval_blocks;
    const unsigned blocks = smaller(interval_blocks, all_blocks - first_block);
    const unsigned end = parts[part + 1].begin;
    Cursor cursor = cursor_at(part, entry_of(part));
    const auto has_more = [&] { return own.blocks < blocks || cursor.zigzag > 0; };
    while (cursor.bits.position() < end && has_more()) {
      const int component = scan.component_of(cursor.block);
      const auto [zigzag, value] = cursor.next(scan);
      if (zigzag > 0) continue;
      const int dc = own.add_block(component, value);
      starts[first_block + own.blocks - 1] = {cursor.bits.position(), dc};
    }
    const bool ends_well = own.blocks == blocks && !has_more() && end - cursor.bits.position() < 8;
    if (!cursor.sound || (starts_interval(part + 1) && !ends_well) || own.blocks > blocks)
      atomic_raise<unsigned>(verdict, kDoubtful);
  }
};

}  // namespace gpukit::jpeg
