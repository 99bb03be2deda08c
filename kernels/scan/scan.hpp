// Running sums along rows, in tiles: first each tile's total, then the same scan over those, then the tiles themselves.
// CUB's one-pass scan would read the input once less, but the order of its additions varies from run to run.
#pragma once

#include "kernels/cast/convert.hpp"

namespace gpukit {

// Floating sums run in double precision.
template <class T>
using Running =
    std::conditional_t<std::is_integral_v<T>, T, std::conditional_t<kIsComplex<T>, Complex<double>, double>>;

// Integers wrap, so that the order of the additions does not matter.
struct WrappingSum {
  template <class T>
  GPUKIT_PORTABLE T operator()(T a, T b) const {
    if constexpr (std::is_integral_v<T>) {
      return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
    } else {
      return a + b;
    }
  }
};

template <class T>
struct ScanTiles {
  static constexpr int kPerThread = 64 / sizeof(T);
  static constexpr Index kTile = 256 * kPerThread;

  const T* in;
  T* out;  // null while the totals are made; it may be `in`
  Index length;
  Running<T>* totals;  // of each tile; once they are scanned, of its row up to its end
  unsigned* overflow;  // may be null

  [[nodiscard]] GPUKIT_PORTABLE Index tiles() const { return divide_up(length, kTile); }
  [[nodiscard]] GPUKIT_PORTABLE Index first(Index tile) const {
    return tile / tiles() * length + tile % tiles() * kTile;
  }
  [[nodiscard]] GPUKIT_PORTABLE Index count(Index tile) const {
    return smaller(kTile, length - tile % tiles() * kTile);
  }
  [[nodiscard]] GPUKIT_PORTABLE Running<T> start(Index tile) const {
    return out != nullptr && tile % tiles() > 0 ? totals[tile - 1] : Running<T>{};
  }

  // A row's first overflow shows here, since all sums before it are right.
  GPUKIT_PORTABLE T advance(Running<T>& sum, T value, bool& overflowed) const {
    const Running<T> before = sum;
    sum = WrappingSum()(sum, convert<Running<T>>(value));
    if constexpr (std::is_integral_v<T>) overflowed |= ((before ^ sum) & (value ^ sum)) < 0;
    return convert<T>(sum);
  }

  // A whole tile on one thread.
  GPUKIT_PORTABLE void operator()(Index tile) const {
    Running<T> sum = start(tile);
    bool overflowed = false;
    for (Index i = first(tile), end = i + count(tile); i < end; ++i) {
      const T value = advance(sum, in[i], overflowed);
      if (out != nullptr) out[i] = value;
    }
    if (out == nullptr) totals[tile] = sum;
    if (out != nullptr && overflowed) report_overflow();
  }

  GPUKIT_PORTABLE void report_overflow() const {
#ifdef __CUDA_ARCH__
    if (overflow != nullptr) atomicOr(overflow, 1);
#else
    if (overflow != nullptr) __atomic_store_n(overflow, 1, __ATOMIC_RELAXED);
#endif
  }
};

// A block a tile.
template <class T>
void launch_scan_tiles(Index tiles, const ScanTiles<T>& scan, StreamHandle stream);

}  // namespace gpukit
