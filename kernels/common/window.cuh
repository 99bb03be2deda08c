// Small stencils. Each thread owns one column of samples and slides a window down it, in registers.
// A warp's loads are contiguous whatever the number of channels, and the first-level cache serves the overlap between
// neighbouring threads, so no shared memory and no barrier is needed.
// Bound by memory: every byte is read once and written once.
#pragma once

#include "kernels/common/grid.hpp"
#include "kernels/common/stencil.hpp"
#include "kernels/common/target.hpp"

namespace gpukit {

constexpr int kWindowColumns = 128;  // threads across a block
constexpr int kWindowStrip = 12;     // outputs a thread
constexpr int kWindowRows = kWindowStrip * kBlockThreads / kWindowColumns;

// `load(i)` gives input sample i as a T; `combine(window)` gives an output.
template <class T, int kSide, class Load, class Combine>
__global__ void __launch_bounds__(kBlockThreads)
    window_kernel(const Stencil stencil, const TileGrid grid, const Load load, const Combine combine,
                  const Target target) {
  const BlockTile tile = grid.tile(blockIdx.x);
  const Index x = tile.column + threadIdx.x % kWindowColumns;
  const Index y = tile.row + threadIdx.x / kWindowColumns * kWindowStrip;
  if (x >= stencil.out_pitch()) return;
  const Index first_row = y + stencil.top;
  const Index first_sample = x + stencil.left * stencil.channels;
  constexpr int kStripRows = kWindowStrip + kSide - 1;
  unsigned clipped = 0;
  const auto emit = [&](Index index, const T(*window)[kSide]) { target.store(index, combine(window), clipped); };

  if (first_row >= 0 && first_row + kStripRows <= stencil.height && y + kWindowStrip <= stencil.out_height &&
      first_sample >= 0 && first_sample + (kSide - 1) * stencil.channels < stencil.pitch()) {
    // All loads come before the first use, so that they are in flight together.
    T strip[kStripRows][kSide];
    const Index corner = first_row * stencil.pitch() + first_sample;
#pragma unroll
    for (int r = 0; r < kStripRows; ++r) {
#pragma unroll
      for (int c = 0; c < kSide; ++c) strip[r][c] = load(corner + r * stencil.pitch() + c * stencil.channels);
    }
#pragma unroll
    for (int r = 0; r < kWindowStrip; ++r) emit((y + r) * stencil.out_pitch() + x, &strip[r]);
    return target.add_clipped(clipped);
  }

  // Near an edge, every index goes through the border rule, and the window moves one row at a time.
  Index samples[kSide];
#pragma unroll
  for (int c = 0; c < kSide; ++c) samples[c] = stencil.source_sample(first_sample + c * stencil.channels);
  T window[kSide][kSide] = {};
  const Index steps = smaller<Index>(kWindowStrip, stencil.out_height - y) + kSide - 1;
#pragma unroll 1
  for (int step = 0; step < steps; ++step) {
    const Index row = stencil.source_row(first_row + step);
#pragma unroll
    for (int c = 0; c < kSide; ++c) {
#pragma unroll
      for (int r = 0; r + 1 < kSide; ++r) window[r][c] = window[r + 1][c];
      const bool outside = row == kOutside || samples[c] == kOutside;
      window[kSide - 1][c] = outside ? static_cast<T>(stencil.fill) : load(row * stencil.pitch() + samples[c]);
    }
    if (step >= kSide - 1) emit((y + step - (kSide - 1)) * stencil.out_pitch() + x, &window[0]);
  }
  target.add_clipped(clipped);
}

template <class T, int kSide, class Load, class Combine>
void launch_window(const Stencil& stencil, const Load& load, const Combine& combine, const Target& target,
                   StreamHandle stream) {
  const TileGrid grid(stencil.out_height, stencil.out_pitch(), kWindowRows, kWindowColumns);
  window_kernel<T, kSide><<<grid.blocks(), kBlockThreads, 0, stream>>>(stencil, grid, load, combine, target);
}

}  // namespace gpukit
