// Square tiles keep the slanted reads in the cache. Along a run of pixels that lies inside the input, positions and
// weights are computed in vector registers, and no sample needs a bounds check.
#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "lib/image/rounding.hpp"
#include "lib/ops/rotate/rotate.hpp"

namespace gpukit {
namespace {

constexpr int kSide = 64;

// Fetches each 8-bit colour pixel as one word, and takes its channels apart in vector registers. An inner run is far
// enough from the input's end for the word to reach past a pixel of three bytes.
template <int kTaps, int kChannels>
void blend_words(const std::uint8_t* __restrict in, Index pitch, const Index (&corners)[kSide],
                 const float (&row_weights)[kTaps][kSide], const float (&column_weights)[kTaps][kSide],
                 float* __restrict out) {
  static_assert(std::endian::native == std::endian::little);
  std::int32_t words[kTaps][kTaps][kSide];
  for (int x = 0; x < kSide; ++x) {
    for (int i = 0; i < kTaps; ++i) {
      for (int j = 0; j < kTaps; ++j)
        std::memcpy(&words[i][j][x], in + corners[x] + i * pitch + Index{j} * kChannels, 4);
    }
  }
  float planes[kChannels][kSide];
  for (int c = 0; c < kChannels; ++c) {
    for (int x = 0; x < kSide; ++x) {
      planes[c][x] =
          interpolate<kTaps>([&](int i) { return row_weights[i][x]; }, [&](int j) { return column_weights[j][x]; },
                             [&](int i, int j) { return static_cast<float>(words[i][j][x] >> (8 * c) & 255); });
    }
  }
  for (int x = 0; x < kSide; ++x) {
    for (int c = 0; c < kChannels; ++c) out[x * kChannels + c] = planes[c][x];
  }
}

// Fetches a pixel's neighbours in each row with one load, and sorts them apart in vector registers.
template <int kTaps, class Sample, class T>
void blend_grey(const Sample* __restrict in, Index pitch, const Index (&corners)[kSide],
                const T (&row_weights)[kTaps][kSide], const T (&column_weights)[kTaps][kSide], T* __restrict out) {
  Sample samples[kTaps][kSide][kTaps];
  for (int x = 0; x < kSide; ++x) {
    for (int i = 0; i < kTaps; ++i) std::memcpy(samples[i][x], in + corners[x] + i * pitch, sizeof samples[i][x]);
  }
  for (int x = 0; x < kSide; ++x) {
    out[x] = interpolate<kTaps>([&](int i) { return row_weights[i][x]; }, [&](int j) { return column_weights[j][x]; },
                                [&](int i, int j) -> T { return samples[i][x][j]; });
  }
}

template <int kTaps, class Sample>
void rotate_inner_run(const Rotation& r, const Sample* __restrict in, Filtered<Sample>* __restrict out, int y,
                      int left) {
  using T = Filtered<Sample>;
  const Index channels = r.channels;
  const Index pitch = r.width * channels;
  Index corners[kSide];
  T row_weights[kTaps][kSide];
  T column_weights[kTaps][kSide];
  for (int x = 0; x < kSide; ++x) {
    const Taps<T, kTaps> rows(r.source_y(r.out_top + y, r.out_left + left + x), r.in_top);
    const Taps<T, kTaps> columns(r.source_x(r.out_top + y, r.out_left + left + x), r.in_left);
    corners[x] = rows.first * pitch + columns.first * channels;
    for (int i = 0; i < kTaps; ++i) {
      row_weights[i][x] = rows.weights[i];
      column_weights[i][x] = columns.weights[i];
    }
  }
  if constexpr (sizeof(Sample) == 1 && kTaps > 1) {
    if (channels == 3) return blend_words<kTaps, 3>(in, pitch, corners, row_weights, column_weights, out);
    if (channels == 4) return blend_words<kTaps, 4>(in, pitch, corners, row_weights, column_weights, out);
  }
  if constexpr (kTaps > 1) {
    if (channels == 1) return blend_grey<kTaps>(in, pitch, corners, row_weights, column_weights, out);
  }
  for (Index c = 0; c < channels; ++c) {
    for (int x = 0; x < kSide; ++x) {
      out[x * channels + c] =
          interpolate<kTaps>([&](int i) { return row_weights[i][x]; }, [&](int j) { return column_weights[j][x]; },
                             [&](int i, int j) -> T { return in[corners[x] + i * pitch + j * channels + c]; });
    }
  }
}

// The CPU cannot foresee slanted reads. So each row of a tile asks for its share of the square of the input that the
// next tile will read. Unless this is inlined, GCC drops it as a function without effect.
template <class Sample>
[[gnu::always_inline]] inline void prefetch_next_tile(const Rotation& r, const Sample* in, int top, int left, int row) {
  constexpr Index kCacheLine = 64;
  const double middle_y = r.out_top + top + kSide / 2.0;
  const double middle_x = r.out_left + left + kSide * 1.5;
  const auto side = static_cast<Index>((std::fabs(r.cosine) + std::fabs(r.sine)) * kSide) + 4;
  const Index first_y = static_cast<Index>(r.source_y(middle_y, middle_x)) - r.in_top - side / 2;
  const Index first_x = static_cast<Index>(r.source_x(middle_y, middle_x)) - r.in_left - side / 2;
  const Index begin = std::max<Index>(first_x, 0) * r.channels;
  const Index end = std::min<Index>(first_x + side, r.width) * r.channels;
  const Index end_y = std::min<Index>(first_y + side * (row + 1) / kSide, r.height);
  for (Index y = std::max<Index>(first_y + side * row / kSide, 0); y < end_y; ++y) {
    for (Index x = begin; x < end; x += kCacheLine / sizeof(Sample))
      __builtin_prefetch(in + y * r.width * r.channels + x, 0, 2);
  }
}

template <int kTaps, class Sample>
void rotate_tile(const Rotation& r, const Sample* in, const Target& target, int top, int left,
                 Filtered<Sample>* spare) {
  using T = Filtered<Sample>;
  const Index count = std::min(kSide, r.out_width - left);
  for (int y = top; y < std::min(top + kSide, r.out_height); ++y) {
    const Index first = (Index{y} * r.out_width + left) * r.channels;
    T* const out = place_for(target, first, spare);
    prefetch_next_tile(r, in, top, left, y - top);
    const Cover cover = r.cover(y, left, 1, kSide);
    if (cover == Cover::kFull) {
      rotate_inner_run<kTaps>(r, in, out, y, left);
    } else if (cover == Cover::kSome) {
      for (int x = 0; x < count; ++x)
        rotate_pixel<kTaps>(r, in, y, left + x, [&](int c, T value) { out[Index{x} * r.channels + c] = value; });
    } else {
      for (int c = 0; c < r.channels; ++c) {
        for (Index x = 0; x < count; ++x) out[x * r.channels + c] = static_cast<T>(r.fill_of(c));
      }
    }
    round_into(target, first, out, count * r.channels);
  }
}

}  // namespace

void rotate_on_cpu(const Rotation& rotation, const void* in, const Target& target, const Workers& workers) {
  const Index across = divide_up(rotation.out_width, kSide);
  visit_rotation(rotation, [&]<class Sample, class Count>(Sample, Count) {
    workers.for_ranges(divide_up(rotation.out_height, kSide) * across, 32, [&](Index begin, Index end) {
      std::vector<Filtered<Sample>> spare(size_t{kSide} * rotation.channels);
      vectorised([&] {
        const Rotation local = rotation;  // a copy that no store can alias
        for (Index tile = begin; tile < end; ++tile) {
          rotate_tile<Count::value>(local, static_cast<const Sample*>(in), target,
                                    static_cast<int>(tile / across * kSide), static_cast<int>(tile % across * kSide),
                                    spare.data());
        }
      });
    });
  });
}

}  // namespace gpukit
