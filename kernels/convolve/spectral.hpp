// The element-wise parts of a correlation by FFT. The input is cut into overlapping tiles whose sides are powers of
// two, each of one channel. The weights are real, so two tiles travel as the two parts of one complex tile.
#pragma once

#include "kernels/convolve/direct.hpp"
#include "kernels/convolve/loudness.hpp"

namespace gpukit {

// Of the first output that a tile gives. `x` counts samples, so it says the channel too.
struct TileOrigin {
  Index z;
  Index y;
  Index x;
};

// A value that a transform would spread over its whole tile, or overflow on, counts as zero in the sweep of the sums.
// If there was one, a second sweep counts them under each output's weights, and those outputs are summed directly.
enum class SpectralPass : std::uint8_t { kSums, kFaults };

struct SpectralTiles {
  Stencil stencil;
  int plane_bits;  // the sides, as powers of two
  int row_bits;
  int column_bits;
  const TileOrigin* origins;
  Index count;
  SpectralPass sweep;

  [[nodiscard]] GPUKIT_PORTABLE int bits() const { return plane_bits + row_bits + column_bits; }

  // The tiles from one on.
  [[nodiscard]] SpectralTiles from(Index first) const {
    return {stencil, plane_bits, row_bits, column_bits, origins + first, count - first, sweep};
  }

  // The position within its tile of a complex element.
  [[nodiscard]] GPUKIT_PORTABLE TileOrigin place(Index index) const {
    const auto low = [](Index value, int bits) { return value & ((Index{1} << bits) - 1); };
    return {low(index >> (row_bits + column_bits), plane_bits), low(index >> column_bits, row_bits),
            low(index, column_bits)};
  }
};

template <class Sample>
struct CutTiles {
  using T = Filtered<Sample>;
  SpectralTiles tiles;
  const Sample* in;
  Complex<T>* out;
  int* faulty;

  [[nodiscard]] GPUKIT_PORTABLE T value(Index tile, const TileOrigin& at) const {
    const Stencil& s = tiles.stencil;
    if (tile >= tiles.count) return 0;
    const TileOrigin origin = tiles.origins[tile];
    const Index z = origin.z + at.z;
    const Index y = origin.y + at.y;
    const Index x = origin.x + at.x * s.channels;
    if (z >= s.out_depth + s.planes - 1 || y >= s.out_height + s.rows - 1 ||
        x >= s.out_pitch() + (s.columns - 1) * s.channels)
      return 0;
    const Index row = s.source_line(z + s.front, y + s.top);
    const Index sample = s.source_sample(x + s.left * s.channels);
    const T found = row == kOutside || sample == kOutside ? static_cast<T>(s.fill) : in[row * s.pitch() + sample];
    if (std::fabs(found) <= kLargestTransformed<T>) return tiles.sweep == SpectralPass::kSums ? found : 0;
    *faulty = 1;
    return tiles.sweep == SpectralPass::kSums ? 0 : 1;
  }

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index pair = index >> tiles.bits();
    out[index] = {value(2 * pair, tiles.place(index)), value(2 * pair + 1, tiles.place(index))};
  }
};

template <class T>
struct PadWeights {
  SpectralTiles tiles;
  const T* weights;
  Complex<T>* out;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Stencil& s = tiles.stencil;
    const auto [z, y, x] = tiles.place(index);
    const T weight = z < s.planes && y < s.rows && x < s.columns ? weights[(z * s.rows + y) * s.columns + x] : 0;
    const T scale = 1 / static_cast<T>(Index{1} << tiles.bits());
    out[index] = {tiles.sweep == SpectralPass::kSums ? weight * scale : weight != 0 ? scale : 0, 0};
  }
};

// Multiplying by the conjugate spectrum correlates.
template <class T>
struct MultiplySpectra {
  Complex<T>* spectra;
  const Complex<T>* weights;
  Index tile_size;

  GPUKIT_PORTABLE void operator()(Index index) const {
    spectra[index] = spectra[index] * conjugate(weights[index & (tile_size - 1)]);
  }
};

// Joins the sums of a complex kernel's real and imaginary parts.
template <class T>
struct AddTimesI {
  Complex<T>* sums;
  const Complex<T>* more;

  GPUKIT_PORTABLE void operator()(Index index) const { sums[index] += {-more[index].im, more[index].re}; }
};

template <class Sample>
struct JoinTiles {
  using T = Filtered<Sample>;
  SpectralTiles tiles;
  const Complex<T>* sums;
  const Sample* in;
  const T* weights;
  Target target;

  GPUKIT_PORTABLE void operator()(Index index, unsigned& clipped) const {
    const Stencil& s = tiles.stencil;
    const TileOrigin at = tiles.place(index);
    if (at.z + s.planes > Index{1} << tiles.plane_bits || at.y + s.rows > Index{1} << tiles.row_bits ||
        at.x + s.columns > Index{1} << tiles.column_bits)
      return;
    const Complex<T> both = sums[index];
    for (Index part = 0, tile = 2 * (index >> tiles.bits()); part < 2 && tile < tiles.count; ++part, ++tile) {
      const TileOrigin origin = tiles.origins[tile];
      const Index z = origin.z + at.z;
      const Index y = origin.y + at.y;
      const Index x = origin.x + at.x * s.channels;
      T sum = part == 0 ? both.re : both.im;
      if (z >= s.out_depth || y >= s.out_height || x >= s.out_pitch()) continue;
      if (tiles.sweep == SpectralPass::kFaults) {
        if (sum < T{0.5}) continue;
        sum = careful_sum(s, in, weights, z, y, x);
      }
      target.store((z * s.out_height + y) * s.out_pitch() + x, sum, clipped);
    }
  }
};

}  // namespace gpukit
