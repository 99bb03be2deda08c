// Welch's method: each frame loses its mean, is windowed and transformed, and the squared magnitudes are added up.
//
// Two frames of a real signal travel as the two parts of one complex row. The sum of their powers at frequency k is
// half the sum of the row's powers at k and -k, so they never have to be parted.
#pragma once

#include "kernels/common/number.hpp"

namespace gpukit {

template <class T>
struct WelchFrames {
  const T* in;
  bool complex;
  Index channels;
  Index length;
  Index hop;
  Index frames;
  const T* window;

  [[nodiscard]] GPUKIT_PORTABLE Index rows() const { return complex ? frames : divide_up(frames, 2); }  // a channel
  [[nodiscard]] GPUKIT_PORTABLE Index step() const { return complex ? 2 * channels : channels; }

  // Where a row's real and imaginary parts begin. Null for a part that is not there.
  [[nodiscard]] GPUKIT_PORTABLE const T* start(Index row, Index channel, int part) const {
    const Index frame = complex ? row : 2 * row + part;
    if (frame >= frames) return nullptr;
    return in + frame * hop * step() + (complex ? 2 * channel + part : channel);
  }

  // Less the row's first value. That is exact for values near a large offset, whose mean could not be held so closely.
  [[nodiscard]] GPUKIT_PORTABLE Complex<T> value(Index row, Index channel, Index position) const {
    const auto part = [&](const T* first) { return first != nullptr ? first[position * step()] - *first : T{0}; };
    return {part(start(row, channel, 0)), part(start(row, channel, 1))};
  }
};

// All of it in one kernel, for these lengths and those powers of two between them.
constexpr Index kShortestFusedFrame = 256;
constexpr Index kLongestFusedFrame = 4096;
constexpr Index kFusedSharesTogether = 8;

// A share is `rows_a_share` rows of each channel. The sums are shares x channels x length, where the number of shares
// is a multiple of kFusedSharesTogether.
void launch_welch(const WelchFrames<float>& frames, const Complex<float>* twiddles, Index shares, Index rows_a_share,
                  double* sums, StreamHandle stream);

// The steps around any other transform. They take `count` rows of every channel, from `first` on.
template <class T>
struct WelchLot {
  WelchFrames<T> frames;
  Index first;
  Index count;

  [[nodiscard]] GPUKIT_PORTABLE Index lines() const { return count * frames.channels; }
  [[nodiscard]] GPUKIT_PORTABLE Complex<T> value(Index line, Index position) const {
    return frames.value(first + line / frames.channels, line % frames.channels, position);
  }
};

// Sums every `parts`-th value of a line. The sums are parts x lines.
template <class T>
struct SumFrameParts {
  static constexpr bool kLongCalls = true;
  WelchLot<T> lot;
  Index parts;
  Complex<double>* sums;

  GPUKIT_PORTABLE void operator()(Index index) const {
    Complex<double> sum{};
    for (Index position = index % parts; position < lot.frames.length; position += parts) {
      const Complex<T> value = lot.value(index / parts, position);
      sum += Complex<double>{value.re, value.im};
    }
    sums[index % parts * lot.lines() + index / parts] = sum;
  }
};

template <class T>
struct CutCentredFrames {
  WelchLot<T> lot;
  const Complex<double>* totals;  // of each line
  Complex<T>* rows;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index line = index / lot.frames.length;
    const Index position = index % lot.frames.length;
    const Complex<double> mean = totals[line] * (1 / static_cast<double>(lot.frames.length));
    rows[index] = (lot.value(line, position) - Complex<T>{static_cast<T>(mean.re), static_cast<T>(mean.im)}) *
                  lot.frames.window[position];
  }
};

// Adds the powers of `count` rows of `width` to `groups` rows of sums, which take them in turn.
template <class T>
struct AddPowers {
  static constexpr bool kLongCalls = true;
  const Complex<T>* spectra;
  Index count;
  Index width;
  Index groups;
  double* sums;

  GPUKIT_PORTABLE void operator()(Index index) const {
    double sum = 0;
    for (Index i = index; i < count * width; i += groups * width)
      sum += squared_magnitude(Complex<double>{spectra[i].re, spectra[i].im});
    sums[index] += sum;
  }
};

// Folds `count` rows of `width` into `groups` rows in the same way.
struct AddRows {
  static constexpr bool kLongCalls = true;
  const double* rows;
  Index count;
  Index width;
  Index groups;
  double* sums;

  GPUKIT_PORTABLE void operator()(Index index) const {
    double sum = 0;
    for (Index i = index; i < count * width; i += groups * width) sum += rows[i];
    sums[index] = sum;
  }
};

// From groups x channels x length sums to the table. An index is one of its cells.
struct TabulatePowers {
  static constexpr bool kLongCalls = true;
  const double* sums;
  Index groups;
  Index channels;
  Index length;
  bool two_sided;
  double spacing;  // of the frequencies
  double scale;
  double* table;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index bin = index / (channels + 1) - (two_sided ? length / 2 : 0);
    const Index channel = index % (channels + 1) - 1;
    if (channel < 0) {
      table[index] = static_cast<double>(bin) * spacing;
      return;
    }
    const Index own = modulo(bin, length);
    const Index opposite = modulo(-bin, length);
    double sum = 0;
    for (Index group = 0; group < groups; ++group) {
      const double* const powers = sums + (group * channels + channel) * length;
      sum += powers[own] + (two_sided || own == opposite ? 0 : powers[opposite]);
    }
    table[index] = sum * scale;
  }
};

}  // namespace gpukit
