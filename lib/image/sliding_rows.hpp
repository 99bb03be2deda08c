// Stencils on the CPU. Each tile of the output keeps a ring of input rows, converted and with their borders filled in,
// so that the arithmetic is a plain loop over contiguous values.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "kernels/common/stencil.hpp"
#include "lib/image/rounding.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// The input under `count` neighbouring samples of one output row.
template <class T>
struct RowWindow {
  Index first;  // the index of the first of them in the output
  Index count;
  const T* const* rows;  // one for each of the stencil's, plane after plane, `span` long
  Index span;
  T* spare;   // `span` values to use freely...
  T* result;  // ...and `count` more
};

template <class T, class Load>
void load_padded_row(const Stencil& s, const Load& load, Index row, Index start, Index span, T* __restrict line) {
  if (row == kOutside) {
    std::fill_n(line, span, static_cast<T>(s.fill));
    return;
  }
  const Index base = row * s.pitch();
  const Index inner_begin = std::clamp<Index>(-start, 0, span);
  const Index inner_end = std::clamp<Index>(s.pitch() - start, inner_begin, span);
  const auto load_edge = [&](Index begin, Index end) {
    for (Index i = begin; i < end; ++i) {
      const Index sample = s.source_sample(start + i);
      line[i] = sample == kOutside ? static_cast<T>(s.fill) : load(base + sample);
    }
  };
  load_edge(0, inner_begin);
  vectorised([=] {
    for (Index i = inner_begin; i < inner_end; ++i) line[i] = load(base + start + i);
  });
  load_edge(inner_end, span);
}

// `load(i)` gives input sample i as a T; `emit(window)` writes the output samples over a RowWindow<T>.
template <class T, class Load, class Emit>
void slide_rows(const Stencil& s, const Workers& workers, const Load& load, const Emit& emit) {
  constexpr Index kTileWidth = 4096;
  const Index tile_height = std::max<Index>(64, 2 * s.rows);
  const Index across = divide_up(s.out_pitch(), kTileWidth);
  const Index down = divide_up(s.out_height, tile_height);
  const Index lines = s.planes * s.rows;
  workers.for_ranges(s.out_depth * down * across, 1, [&](Index tile, Index /*end*/) {
    const Index z = tile / across / down;
    const Index top = tile / across % down * tile_height;
    const Index left = tile % across * kTileWidth;
    const Index count = std::min(kTileWidth, s.out_pitch() - left);
    const Index span = count + (s.columns - 1) * s.channels;
    std::vector<T> ring(static_cast<size_t>((lines + 2) * span));
    std::vector<T*> rows;
    for (Index r = 0; r < lines; ++r) rows.push_back(ring.data() + r * span);
    for (Index y = top - (s.rows - 1); y < std::min(top + tile_height, s.out_height); ++y) {
      workers.check_cancelled();
      for (Index p = 0; p < s.planes; ++p) {
        const std::span plane(&rows[p * s.rows], static_cast<size_t>(s.rows));
        std::ranges::rotate(plane, plane.begin() + 1);
        load_padded_row(s, load, s.source_line(z + s.front + p, y + s.top + s.rows - 1), left + s.left * s.channels,
                        span, plane.back());
      }
      if (y < top) continue;
      emit(RowWindow<T>{(z * s.out_height + y) * s.out_pitch() + left, count, rows.data(), span, &ring[lines * span],
                        &ring[(lines + 1) * span]});
    }
  });
}

}  // namespace gpukit
