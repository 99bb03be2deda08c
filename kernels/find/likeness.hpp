// The steps of a search by normalised cross-correlation, each a function of one index.
#pragma once

#include "kernels/find/slide.hpp"

namespace gpukit {

// The sums from which a window's variance follows.
struct Moments {
  double sum = 0;
  double squares = 0;
  double steps = 0;  // pixels that differ from the one before or above. It is exact, so 0 proves a window flat.

  friend GPUKIT_PORTABLE Moments operator*(Moments a, double factor) {
    return {a.sum * factor, a.squares * factor, a.steps * factor};
  }
  friend GPUKIT_PORTABLE Moments operator+(Moments a, Moments b) {
    return {a.sum + b.sum, a.squares + b.squares, a.steps + b.steps};
  }
  friend GPUKIT_PORTABLE Moments operator-(Moments a, Moments b) { return a + b * -1; }
};

struct LevelMoments {
  using Value = Moments;
  using Factor = double;
  const double* levels;
  Index width;

  // A running sum would keep NaN for ever. The correlation marks such windows.
  GPUKIT_PORTABLE Moments operator[](Index i) const {
    const double level = levels[i];
    if (!std::isfinite(level)) return {0, 0, 1};
    const bool steps = level != levels[larger<Index>(i - 1, 0)] || level != levels[larger<Index>(i - width, 0)];
    return {level, level * level, steps ? 1.0 : 0.0};
  }
};

// Luma, from pixel `first` on.
struct ToLevels {
  Elements samples;
  Index channels;
  Index first;
  double* levels;

  GPUKIT_PORTABLE void operator()(Index i) const {
    const Index at = (first + i) * channels;
    levels[i] = channels < 3 ? samples[at] : 0.299 * samples[at] + 0.587 * samples[at + 1] + 0.114 * samples[at + 2];
  }
};

// From the sums of products with a template of mean 0 and length 1 to correlation coefficients. These are rounded to
// six decimals, so that equal windows tie. A flat window gets 0, and one with NaN less than any.
struct Normalise {
  const Moments* moments;
  const double* levels;
  const double* weights;
  Index height;  // of the template
  Index width;
  Index across;  // positions in a row
  double brightest;
  double* scores;

  GPUKIT_PORTABLE void operator()(Index i) const {
    // The running sums and the spectra err in proportion to the brightest level, wherever that is.
    const auto pixels = static_cast<double>(height * width);
    const double spread = moments[i].squares - moments[i].sum * moments[i].sum / pixels;
    const bool clear = spread > larger(1e-9 * brightest * brightest * pixels, 1e-280) && std::isfinite(spread);
    const double score = moments[i].steps == 0 ? 0 : clear ? scores[i] / std::sqrt(spread) : afresh(i);
    scores[i] = std::isfinite(score) ? std::rint(1e6 * smaller(larger(score, -1.0), 1.0)) / 1e6 + 0.0 : -2;
  }

  // From the window's own pixels, less its first and scaled, so that neither an offset nor a tiny size matters.
  [[nodiscard]] GPUKIT_PORTABLE double afresh(Index i) const {
    const Index pitch = across + width - 1;
    const double* const window = levels + i / across * pitch + i % across;
    const auto each = [&](const auto& use) {
      for (Index y = 0; y < height; ++y) {
        for (Index x = 0; x < width; ++x) use(window[y * pitch + x] - window[0], weights[y * width + x]);
      }
    };
    double mean = 0;
    double size = 0;
    each([&](double level, double /*weight*/) {
      mean += level;
      size = larger(size, std::fabs(level));
    });
    if (size == 0) return mean;
    mean /= static_cast<double>(height * width);
    double products = 0;
    double squares = 0;
    each([&](double level, double weight) {
      const double deviation = (level - mean) / size;
      products += deviation * weight;
      squares += deviation * deviation;
    });
    return products / std::sqrt(squares);
  }
};

struct Peak {
  Index x;
  Index y;
  double score;
};

// The best local maximum in each cell of the rows from `top` to `bottom`. A cell is so small that it has room for only
// one match.
struct PickPeaks {
  const double* scores;
  Index height;
  Index width;
  Index top;
  Index bottom;
  Index cell_height;
  Index cell_width;
  double threshold;
  Peak* peaks;

  [[nodiscard]] GPUKIT_PORTABLE Index across() const { return divide_up(width, cell_width); }
  [[nodiscard]] Index count() const { return across() * divide_up(bottom - top, cell_height); }

  GPUKIT_PORTABLE void operator()(Index cell) const {
    const Index first_y = top + cell / across() * cell_height;
    const Index first_x = cell % across() * cell_width;
    Peak best{0, 0, -2};
    for (Index y = first_y; y < smaller(first_y + cell_height, bottom); ++y) {
      for (Index x = first_x; x < smaller(first_x + cell_width, width); ++x) {
        const double score = scores[y * width + x];
        bool wins = score >= threshold && score > best.score;
        for (Index k = 0; k < 9 && wins; ++k) {
          const Index row = smaller(larger<Index>(y + k / 3 - 1, 0), height - 1);
          wins = scores[row * width + smaller(larger<Index>(x + k % 3 - 1, 0), width - 1)] <= score;
        }
        if (wins) best = {x, y, score};
      }
    }
    peaks[cell] = best;
  }
};

}  // namespace gpukit
