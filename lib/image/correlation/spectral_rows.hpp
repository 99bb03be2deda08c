// The element-wise parts of a correlation by FFT on the CPU, for one pair of tiles. They take whole rows in vector
// registers, and leave borders and faults to the portable functions that the GPU uses.
#pragma once

#include <algorithm>

#include "kernels/convolve/spectral.hpp"
#include "lib/device/for_each.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {

// Copies every `step`th sample to every second value. False if one of them must not be transformed.
template <class Sample, class T>
bool copy_ordinary(const Sample* __restrict in, Index step, Index count, T* __restrict out) {
  int extraordinary = 0;
  vectorised([&] {
    int found = 0;
    for (Index x = 0; x < count; ++x) {
      const T value = in[x * step];
      out[2 * x] = value;
      if constexpr (std::is_floating_point_v<Sample>) found |= std::fabs(value) <= kLargestTransformed<T> ? 0 : 1;
    }
    extraordinary = found;
  });
  return extraordinary == 0;
}

template <class Sample>
void cut_by_rows(const CutTiles<Sample>& cut, const Workers& workers) {
  const SpectralTiles& tiles = cut.tiles;
  const Stencil& s = tiles.stencil;
  const Index length = Index{1} << tiles.column_bits;
  const Index rows = Index{1} << (tiles.plane_bits + tiles.row_bits);
  workers.for_ranges(rows, grain_for(length), [&](Index begin, Index end) {
    for (Index line = 2 * begin; line < 2 * end; ++line) {
      const Index tile = line % 2;
      const TileOrigin at = tiles.place(line / 2 * length);
      auto* const out = &cut.out[line / 2 * length].re + tile;
      Index first = 0;  // the stretch that is copied as it is
      Index last = 0;
      if (tile < tiles.count && tiles.sweep == SpectralPass::kSums) {
        const TileOrigin& origin = tiles.origins[tile];
        const Index row = s.source_line(origin.z + at.z + s.front, origin.y + at.y + s.top);
        const Index column = origin.x / s.channels;
        if (row != kOutside && origin.z + at.z < s.out_depth + s.planes - 1 &&
            origin.y + at.y < s.out_height + s.rows - 1) {
          first = std::clamp<Index>(-column - s.left, 0, length);
          last = std::clamp(std::min(s.width - s.left, s.out_width + s.columns - 1) - column, first, length);
          const Index start = row * s.pitch() + origin.x + (s.left + first) * s.channels;
          if (last > first && !copy_ordinary(cut.in + start, s.channels, last - first, out + 2 * first)) last = first;
        }
      }
      for (Index x = 0; x < first; ++x) out[2 * x] = cut.value(tile, {at.z, at.y, x});
      for (Index x = last; x < length; ++x) out[2 * x] = cut.value(tile, {at.z, at.y, x});
    }
  });
}

// Multiplying by the conjugate spectrum correlates.
template <class T>
void multiply_spectra(Complex<T>* spectra, const Complex<T>* weights, Index size, const Workers& workers) {
  workers.for_ranges(size, kGrain, [=](Index begin, Index end) {
    vectorised([=] {
      T* __restrict const z = &spectra->re;
      const T* __restrict const w = &weights->re;
      for (Index i = 2 * begin; i < 2 * end; i += 2) {
        const T re = z[i] * w[i] + z[i + 1] * w[i + 1];
        z[i + 1] = z[i + 1] * w[i] - z[i] * w[i + 1];
        z[i] = re;
      }
    });
  });
}

// Stores every second value at every `step`th place of the target.
template <class T>
void store_spaced(const T* values, Index count, const Target& target, Index first, Index step) {
  const auto store = [=]<class Stored>(Stored* data) {
    vectorised([=] {
      constexpr Index kRun = 64;
      unsigned clipped = 0;
      for (Index done = 0; done < count; done += kRun) {
        const Index length = std::min(kRun, count - done);
        Stored run[kRun];
        for (Index x = 0; x < length; ++x) {
          if constexpr (std::is_same_v<Stored, T>) {
            run[x] = values[2 * (done + x)];
          } else {
            run[x] = to_level<Stored>(values[2 * (done + x)], clipped);
          }
        }
        for (Index x = 0; x < length; ++x) data[first + (done + x) * step] = run[x];
      }
      target.add_clipped(clipped);
    });
  };
  if (target.type == DType::kUint8) return store(static_cast<std::uint8_t*>(target.data));
  if (target.type == DType::kUint16) return store(static_cast<std::uint16_t*>(target.data));
  store(static_cast<T*>(target.data));
}

template <class Sample>
void join_by_rows(const JoinTiles<Sample>& join, const Workspace& host) {
  const SpectralTiles& tiles = join.tiles;
  if (tiles.sweep == SpectralPass::kFaults) return for_each(host, Index{1} << tiles.bits(), join);
  const Stencil& s = tiles.stencil;
  const Index length = Index{1} << tiles.column_bits;
  const Index rows = Index{1} << (tiles.plane_bits + tiles.row_bits);
  host.workers.for_ranges(rows, grain_for(length), [&](Index begin, Index end) {
    for (Index row = begin; row < end; ++row) {
      const TileOrigin at = tiles.place(row * length);
      if (at.z + s.planes > Index{1} << tiles.plane_bits || at.y + s.rows > Index{1} << tiles.row_bits) continue;
      for (Index tile = 0; tile < std::min<Index>(2, tiles.count); ++tile) {
        const TileOrigin& origin = tiles.origins[tile];
        const Index z = origin.z + at.z;
        const Index y = origin.y + at.y;
        if (z >= s.out_depth || y >= s.out_height) continue;
        store_spaced(&join.sums[row * length].re + tile,
                     std::min(length - s.columns + 1, s.out_width - origin.x / s.channels), join.target,
                     (z * s.out_height + y) * s.out_pitch() + origin.x, s.channels);
      }
    }
  });
}

}  // namespace gpukit
