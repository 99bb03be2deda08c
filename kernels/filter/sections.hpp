// A recursive filter as a cascade of second-order sections, and the parallel scan that runs it.
//
// Each sample depends on the state that the one before has left. But the filter is linear, so time can be cut into
// chunks that run side by side:
//   1. A trial sweep runs each chunk from rest, and keeps the state in which it ends.
//   2. A scan adds to each of those what is left of all earlier ones, which gives each chunk's true first state.
//   3. A second sweep runs each chunk from that state, and writes the samples.
// All arithmetic is in double precision: a pole near the unit circle magnifies rounding errors a millionfold.
#pragma once

#include "kernels/common/atomics.hpp"
#include "kernels/common/number.hpp"

namespace gpukit {

constexpr int kMostSections = 32;
constexpr int kMostExtension = 3 * (2 * kMostSections + 1);  // samples that are added at either end

// In SciPy's transposed direct form II, with a0 = 1. As it stands here, it passes its input on.
struct Section {
  double b0 = 1;
  double b1 = 0;
  double b2 = 0;
  double a1 = 0;
  double a2 = 0;

  // One sample in and one out. `Value` may be a vector of lanes.
  template <class Value>
  GPUKIT_PORTABLE Value step(Value in, Value& first, Value& second) const {
    const Value out = b0 * in + first;
    first = (b1 * in + second) - a1 * out;
    second = b2 * in - a2 * out;
    return out;
  }

  // With poles near 1 or -1, the two numbers of the state nearly cancel, and the scan would lose what is left. So a
  // stored state has `first`, and second + sign() * first.
  [[nodiscard]] GPUKIT_PORTABLE double sign() const { return a1 < 0 ? 1 : -1; }

  // The two numbers lie `pitch` apart.
  GPUKIT_PORTABLE void load(const double* stored, Index pitch, double& first, double& second) const {
    first = stored[0];
    second = stored[pitch] - sign() * first;
  }
  GPUKIT_PORTABLE void store(double* stored, Index pitch, double first, double second) const {
    stored[0] = first;
    stored[pitch] = second + sign() * first;
  }
};

struct Cascade {
  int count = 0;
  Section sections[kMostSections];

  [[nodiscard]] GPUKIT_PORTABLE int state_size() const { return 2 * count; }
};

constexpr int kFilterStage = 32;  // steps that are fetched at once; chunks are multiples of it

// A line is one channel of one chunk. Steps count rows from the first or, going backwards, from the last.
template <class T>
struct FilterSweep {
  Cascade cascade;
  const T* in;  // rows x channels
  Index rows;
  Index channels;
  Index chunk;  // steps
  bool backwards;

  bool trial;
  Index skipped;  // steps at a chunk's start that a trial leaves out, since the filter has forgotten them by its end

  T* out;  // rows `kept_begin` to `kept_end`; it may be the input
  Index kept_begin;
  Index kept_end;

  const double* start;  // state_size() x channels, before the first step
  double* states;       // state_size() x lines
  double* last;         // state_size() x channels, after the last step
  int* faulty;          // set if a state is not finite

  [[nodiscard]] GPUKIT_PORTABLE Index chunks() const { return divide_up(rows, chunk); }
  [[nodiscard]] GPUKIT_PORTABLE Index lines() const { return chunks() * channels; }

  GPUKIT_PORTABLE void begin_line(Index line, int section, double& first, double& second) const {
    first = second = 0;
    if (!trial && section < cascade.count)
      cascade.sections[section].load(states + 2 * section * lines() + line, lines(), first, second);
  }

  // A trial leaves its state to the next chunk. The last chunk has none, and hands the start to the first instead.
  GPUKIT_PORTABLE void end_line(Index line, int section, double first, double second) const {
    if (section >= cascade.count) return;
    if (!std::isfinite(first)) atomic_write(faulty, 1);
    const Section& own = cascade.sections[section];
    const Index all = lines();
    const Index channel = line + channels - all;  // negative unless this is the last chunk
    double* const stored = states + 2 * section * all;
    if (trial && channel < 0) own.store(stored + line + channels, all, first, second);
    if (channel < 0) return;
    const Index end = 2 * section * channels + channel;
    if (!trial) return own.store(last + end, channels, first, second);
    stored[channel] = start[end];
    stored[all + channel] = start[end + channels];
  }
};

template <class T>
void launch_filter_sweep(const FilterSweep<T>& sweep, StreamHandle stream);

// One round of the scan. Each state gains what is left of the one that lies `distance` lines before it; the distance
// doubles from round to round. An index is one number of one line's state.
struct CarryStates {
  const double* decay;  // size x size: what the steps in between make of a state
  int size;
  Index lines;
  Index distance;
  const double* in;
  double* out;

  GPUKIT_PORTABLE void operator()(Index index) const {
    const Index number = index / lines;
    const Index earlier = index - number * lines - distance;
    double sum = in[index];
    // A section's state depends only on its own and on those before it.
    for (Index k = 0; k <= (number | 1) && earlier >= 0; ++k) sum += decay[number * size + k] * in[k * lines + earlier];
    out[index] = sum;
  }
};

// The state from which SciPy's sosfiltfilt starts a sweep. It continues the signal by turning `extension` samples about
// its end, and takes the filter to have settled on the farthest of those. An index is a channel.
template <class T>
struct ExtendEnd {
  static constexpr bool kLongCalls = true;
  Cascade cascade;
  const T* end;   // the signal's first or last row
  Index inwards;  // from there to the next row
  Index channels;
  int extension;
  const double* last;  // null for the first row; otherwise the state that the forward sweep has left
  double* start;

  GPUKIT_PORTABLE void operator()(Index channel) const {
    double state[2 * kMostSections];
    const auto step = [&](double value) {
      for (int i = 0; i < cascade.count; ++i) value = cascade.sections[i].step(value, state[2 * i], state[2 * i + 1]);
      return value;
    };
    for (int i = 0; i < cascade.count && last != nullptr; ++i)
      cascade.sections[i].load(last + 2 * i * channels + channel, channels, state[2 * i], state[2 * i + 1]);
    double beyond[kMostExtension];
    double level = 0;
    for (int i = 0; i < extension; ++i) {
      level = 2.0 * end[channel] - end[(i + 1) * inwards + channel];
      beyond[i] = level = last != nullptr ? step(level) : level;
    }
    for (int i = 0; i < cascade.count; ++i) {
      const Section& section = cascade.sections[i];
      const double out = level * (section.b0 + section.b1 + section.b2) / (1 + section.a1 + section.a2);
      state[2 * i] = out - section.b0 * level;
      state[2 * i + 1] = section.b2 * level - section.a2 * out;
      level = out;
    }
    for (int i = extension; i-- > 0;) step(beyond[i]);
    for (int i = 0; i < cascade.count; ++i)
      cascade.sections[i].store(start + 2 * i * channels + channel, channels, state[2 * i], state[2 * i + 1]);
  }
};

}  // namespace gpukit
