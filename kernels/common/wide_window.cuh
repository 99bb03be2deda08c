// Small stencils on rows that start on a multiple of 16 bytes (8, for bytes). A thread owns the 4 floats or 8 bytes
// that one wide load gives it, adds the neighbours on either side, and keeps a strip of such rows in registers. That
// takes a third of the instructions of window.cuh, which has one column a thread.
// Bound by memory.
#pragma once

#include "kernels/common/bytes.cuh"
#include "kernels/common/grid.hpp"
#include "kernels/common/stencil.hpp"
#include "kernels/common/target.hpp"

namespace gpukit {

template <class Sample, int kChannels, int kSide>
struct WideWindow {
  static constexpr bool kBytes = sizeof(Sample) == 1;
  using Wide = std::conditional_t<kBytes, uint2, uint4>;
  static constexpr int kOwnWords = sizeof(Wide) / 4;
  static constexpr int kPerWord = 4 / sizeof(Sample);
  static constexpr int kSamples = kOwnWords * kPerWord;
  static constexpr int kRadius = kSide / 2;
  static constexpr int kHaloWords = divide_up(kRadius * kChannels, kPerWord);
  static constexpr int kWords = kOwnWords + 2 * kHaloWords;
  static constexpr int kStrip = 8;
  static constexpr int kThreadsAcross = 64;
  static constexpr int kThreads = 128;

  static constexpr bool fits(const Stencil& s) {
    return s.channels == kChannels && s.rows == kSide && s.columns == kSide && s.top == -kRadius &&
           s.left == -kRadius && s.out_height == s.height && s.out_width == s.width && s.depth == 1 && s.planes == 1 &&
           s.out_depth == 1 && s.pitch() % kSamples == 0 && s.border != Border::kConstant &&
           larger(s.height, s.pitch()) < INT32_MAX / 2;
  }

  explicit WideWindow(const Stencil& s) : height(static_cast<int>(s.height)), pitch(static_cast<int>(s.pitch())) {
    for (int i = 0; i < 2; ++i) {
      above[i] = static_cast<int>(s.source_row(-1 - i));
      below[i] = static_cast<int>(s.source_row(s.height + i));
    }
    for (int i = 0; i < 4; ++i) {
      before[i] = static_cast<int>(s.source_sample(i - kHaloWords * kPerWord));
      behind[i] = static_cast<int>(s.source_sample(s.pitch() + i));
    }
  }

  int height;
  int pitch;
  int above[2];  // the rows and the samples that stand for those just outside
  int below[2];
  int before[4];
  int behind[4];

  [[nodiscard]] __device__ __forceinline__ int source_row(int y) const {
    return y < 0 ? (y == -1 ? above[0] : above[1]) : y < height ? y : y == height ? below[0] : below[1];
  }

  __device__ __forceinline__ void load_row(const Sample* __restrict__ row, int x, unsigned (&words)[kWords]) const {
    const Wide own = __ldg(reinterpret_cast<const Wide*>(row + x));
    memcpy(&words[kHaloWords], &own, sizeof own);
    const auto word_at = [row](int sample) { return __ldg(reinterpret_cast<const unsigned*>(row + sample)); };
    const bool first = x == 0;
    const bool last = x + kSamples == pitch;
#pragma unroll
    for (int i = 0; i < kHaloWords; ++i) {
      words[i] = word_at(first ? (kBytes ? 0 : before[i]) : x + (i - kHaloWords) * kPerWord);
      words[kHaloWords + kOwnWords + i] = word_at(last ? (kBytes ? 0 : behind[i]) : x + kSamples + i * kPerWord);
    }
  }

  // A word of bytes that lies outside has to be put together.
  __device__ __forceinline__ static unsigned gather(const Sample* row, const int (&samples)[4]) {
    unsigned word = 0;
    for (int i = 0; i < 4; ++i) word |= static_cast<unsigned>(row[samples[i]]) << 8 * i;
    return word;
  }

  __device__ __forceinline__ static float value(const unsigned (&words)[kWords], int sample) {
    sample += kHaloWords * kPerWord;
    return kBytes ? byte_as_float(words[sample / kPerWord], sample % 4) : __uint_as_float(words[sample / kPerWord]);
  }
};

// `combine(window)` gives the output for one neighbourhood. The output has the input's type.
template <class Sample, int kChannels, int kSide, class Combine>
__global__ void __launch_bounds__(WideWindow<Sample, kChannels, kSide>::kThreads)
    wide_window_kernel(const WideWindow<Sample, kChannels, kSide> w, const TileGrid grid, const Sample* __restrict__ in,
                       const Combine combine, const Target target) {
  using W = WideWindow<Sample, kChannels, kSide>;
  const BlockTile tile = grid.tile(blockIdx.x);
  const int x = static_cast<int>(tile.column + threadIdx.x % W::kThreadsAcross * W::kSamples);
  const int y = static_cast<int>(tile.row + threadIdx.x / W::kThreadsAcross * W::kStrip);
  if (x >= w.pitch || y >= w.height) return;

  constexpr int kRows = W::kStrip + kSide - 1;
  const auto row = [&](int r) { return in + Index{w.source_row(y + r - W::kRadius)} * w.pitch; };
  unsigned strip[kRows][W::kWords];
#pragma unroll
  for (int r = 0; r < kRows; ++r) w.load_row(row(r), x, strip[r]);
  if (W::kBytes && (x == 0 || x + W::kSamples == w.pitch)) {
#pragma unroll
    for (int r = 0; r < kRows; ++r) {
      if (x == 0) strip[r][0] = W::gather(row(r), w.before);
      if (x + W::kSamples == w.pitch) strip[r][W::kWords - 1] = W::gather(row(r), w.behind);
    }
  }

  unsigned clipped = 0;
#pragma unroll
  for (int r = 0; r < W::kStrip; ++r) {
    unsigned words[W::kOwnWords] = {};
    unsigned in_row = 0;
#pragma unroll
    for (int i = 0; i < W::kSamples; ++i) {
      float window[kSide][kSide];
#pragma unroll
      for (int k = 0; k < kSide * kSide; ++k)
        window[k / kSide][k % kSide] = W::value(strip[r + k / kSide], i + (k % kSide - W::kRadius) * kChannels);
      const float result = combine(window);
      words[i / W::kPerWord] |=
          W::kBytes ? unsigned{to_level<std::uint8_t>(result, in_row)} << i % 4 * 8 : __float_as_uint(result);
    }
    if (y + r >= w.height) continue;
    typename W::Wide wide;
    memcpy(&wide, words, sizeof wide);
    *reinterpret_cast<typename W::Wide*>(static_cast<Sample*>(target.data) + Index{y + r} * w.pitch + x) = wide;
    clipped += in_row;
  }
  target.add_clipped(clipped);
}

// False, and nothing is launched, unless the stencil is of this kind.
template <class Sample, int kChannels, int kSide, class Combine>
bool launch_wide_window(const Stencil& stencil, const void* in, const Combine& combine, const Target& target,
                        StreamHandle stream) {
  using W = WideWindow<Sample, kChannels, kSide>;
  constexpr DType kType = W::kBytes ? DType::kUint8 : DType::kFloat32;
  if (stencil.sample != kType || target.type != kType || !W::fits(stencil)) return false;
  const TileGrid grid(stencil.height, stencil.pitch(), W::kStrip * W::kThreads / W::kThreadsAcross,
                      W::kThreadsAcross * W::kSamples);
  wide_window_kernel<<<grid.blocks(), W::kThreads, 0, stream>>>(W(stencil), grid, static_cast<const Sample*>(in),
                                                                combine, target);
  return true;
}

}  // namespace gpukit
