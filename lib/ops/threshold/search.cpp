// Near its best, a criterion is so flat that rounding picks the bin. So the sums here are taken in scikit-image's
// precision: float32 for counts, and for the bins' centres too if the array is float32.
#include "lib/ops/threshold/search.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>
#include <utility>

#include "kernels/threshold/threshold.hpp"
#include "lib/core/error.hpp"

namespace gpukit {
namespace {

// The first bin with the greatest score, among all but the last.
size_t best_cut(size_t bins, const std::function<double(size_t)>& score) {
  return *std::ranges::max_element(std::views::iota(size_t{0}, bins - 1), {}, score);
}

// For each bin, the sum of the terms up to it, and the sum of those after it.
template <class T>
struct SumsAround {
  SumsAround(size_t bins, const std::function<T(size_t)>& term) : up_to(bins), after(bins) {
    for (size_t bin = 0; bin < bins; ++bin) up_to[bin] = (bin > 0 ? up_to[bin - 1] : 0) + term(bin);
    for (size_t bin = bins - 1; bin > 0; --bin) after[bin - 1] = after[bin] + term(bin);
  }

  std::vector<T> up_to;
  std::vector<T> after;
};

// Otsu: the greatest variance between the two classes.
template <class Centre>
size_t otsu_bin(const std::vector<double>& counts, const std::vector<double>& centres) {
  const SumsAround<float> weights(counts.size(), [&](size_t bin) { return static_cast<float>(counts[bin]); });
  const SumsAround<Centre> moments(
      counts.size(), [&](size_t bin) { return static_cast<float>(counts[bin]) * static_cast<Centre>(centres[bin]); });
  return best_cut(counts.size(), [&](size_t bin) {
    const Centre apart = moments.up_to[bin] / weights.up_to[bin] - moments.after[bin] / weights.after[bin];
    return weights.up_to[bin] * weights.after[bin] * (apart * apart);
  });
}

// Yen: the greatest entropic correlation.
size_t yen_bin(const std::vector<double>& counts) {
  const auto total = static_cast<float>(std::accumulate(counts.begin(), counts.end(), 0.0));
  const auto share = [&](size_t bin) { return static_cast<float>(counts[bin]) / total; };
  const SumsAround<float> shares(counts.size(), share);
  const SumsAround<float> squares(counts.size(), [&](size_t bin) { return share(bin) * share(bin); });
  return best_cut(counts.size(), [&](size_t bin) {
    const float balance = shares.up_to[bin] * (1 - shares.up_to[bin]);
    return std::log(1 / (squares.up_to[bin] * squares.after[bin]) * (balance * balance));
  });
}

// Zack's triangle: the bin farthest below the line from the peak to the end of the longer tail.
size_t triangle_bin(std::vector<double> counts) {
  auto peak = static_cast<size_t>(std::ranges::max_element(counts) - counts.begin());
  const size_t last = counts.size() - 1;
  const bool tail_is_high = peak < last - peak;
  if (tail_is_high) {
    std::ranges::reverse(counts);
    peak = last - peak;
  }
  const auto width = static_cast<double>(peak);
  const double length = std::sqrt(counts[peak] * counts[peak] + width * width);
  const size_t found = best_cut(peak + 1, [&](size_t bin) {
    return counts[peak] / length * static_cast<double>(bin) - width / length * counts[bin];
  });
  return tail_is_high ? last - found : found;
}

// Li: the next threshold on the way to the least cross entropy, less the origin. None if the lower class is all 0.
std::optional<double> li_step(const Sides& sides) {
  const double low = sides.sums[0] / sides.counts[0];
  const double high = sides.sums[1] / sides.counts[1];
  if (!(low > 0 && high > low)) return std::nullopt;
  return (low - high) / (std::log(low) - std::log(high));
}

// For a bin a level, counted from the lowest.
double li_level(const std::vector<double>& counts) {
  const auto sides_of = [&](double threshold) {
    Sides sides{};
    for (size_t level = 0; level < counts.size(); ++level) {
      const int side = static_cast<double>(level) > threshold ? 1 : 0;
      sides.counts[side] += counts[level];
      sides.sums[side] += counts[level] * static_cast<double>(level);
    }
    return sides;
  };
  const Sides all = sides_of(HUGE_VAL);
  double threshold = all.sums[0] / all.counts[0];
  for (double last = -1; std::abs(threshold - last) > 0.5;) {
    last = threshold;
    threshold = li_step(sides_of(last)).value_or(last);
  }
  return threshold;
}

}  // namespace

double comparable(double threshold, DType dtype) {
  if (dtype == DType::kFloat16) return from_half(to_half(threshold));
  return dtype == DType::kFloat32 ? static_cast<float>(threshold) : threshold;
}

ThresholdQuestion::Answer ThresholdQuestion::answer_for_nothing() const {
  if (kind == Kind::kRange) return {kNoValues[0], kNoValues[1]};
  return Answer(kind == Kind::kCounts ? edges.size() - 1 : kind == Kind::kSides ? sizeof(Sides) / sizeof(double) : 0);
}

void ThresholdQuestion::merge(Answer& total, const double* further) const {
  if (kind == Kind::kRange) {
    total = {std::min(total[0], further[0]), std::max(total[1], further[1])};
  } else {
    std::transform(total.begin(), total.end(), further, total.begin(), std::plus());
  }
}

void ThresholdSearch::take(const ThresholdQuestion::Answer& answer) {
  switch (question_.kind) {
    case ThresholdQuestion::Kind::kRange: return take_range({answer[0], answer[1]});
    case ThresholdQuestion::Kind::kCounts: return take_counts(answer);
    case ThresholdQuestion::Kind::kSides: return take_sides(answer);
    case ThresholdQuestion::Kind::kNone: return;
  }
}

void ThresholdSearch::settle(double threshold) {
  threshold_ = comparable(threshold, dtype_);
  question_ = {ThresholdQuestion::Kind::kNone};
}

void ThresholdSearch::take_range(const Limits& range) {
  constexpr double kMostLevels = 1 << 24;
  constexpr Index kBinsOfFloats = 256;
  const auto [lowest, highest] = range;
  if (!is_floating(dtype_) && std::max(-lowest, highest) >= 0x1p52)
    fail(ErrorKind::kAnswer,
         "integers beyond 2^52 cannot be told apart here. Subtract an offset first, as in: eval 'x - min(x)'");
  if (lowest >= highest) return settle(lowest == highest ? lowest : NAN);
  bin_a_level_ = !is_floating(dtype_) && highest - lowest < kMostLevels;
  if (method_ == ThresholdMethod::kMean || (method_ == ThresholdMethod::kLi && !bin_a_level_)) {
    question_ = {.kind = ThresholdQuestion::Kind::kSides, .origin = lowest, .threshold = HUGE_VAL};
  } else if (bin_a_level_) {
    question_ = {ThresholdQuestion::Kind::kCounts};
    for (Index level = 0; level <= static_cast<Index>(highest - lowest) + 1; ++level)
      question_.edges.push_back(lowest + static_cast<double>(level) - 0.5);
  } else {
    question_ = {ThresholdQuestion::Kind::kCounts, even_edges(range, kBinsOfFloats, dtype_ == DType::kFloat32)};
    if (std::ranges::adjacent_find(question_.edges) == question_.edges.end()) return;
    fail(ErrorKind::kAnswer,
         "the values from {} to {} differ too little for {} bins. Subtract an offset first, as in: eval 'x - min(x)'",
         lowest, highest, kBinsOfFloats);
  }
}

void ThresholdSearch::take_counts(const std::vector<double>& counts) {
  std::vector<double> centres;
  for (size_t bin = 0; bin < counts.size(); ++bin)
    centres.push_back(comparable(question_.edges[bin] / 2 + question_.edges[bin + 1] / 2, dtype_));
  if (method_ == ThresholdMethod::kLi) return settle(centres[0] + li_level(counts));
  if (method_ == ThresholdMethod::kYen) return settle(centres[yen_bin(counts)]);
  if (method_ == ThresholdMethod::kTriangle) return settle(centres[triangle_bin(counts)]);
  // Values in very large or very small units are scaled by a power of two, so that their squares stay within range.
  const int exponent = std::ilogb(centres.back() / 2 - centres[0] / 2);
  std::vector<double> scaled = centres;
  for (double& centre : scaled) centre = std::ldexp(centre, -exponent);
  settle(centres[(dtype_ == DType::kFloat32 ? otsu_bin<float> : otsu_bin<double>)(counts, scaled)]);
}

// The first answer has all values on one side, and gives their mean. Li's steps go on until no value changes sides.
void ThresholdSearch::take_sides(const ThresholdQuestion::Answer& answer) {
  constexpr int kMostSteps = 500;
  const Sides sides{{answer[0], answer[1]}, {answer[2], answer[3]}};
  const std::optional<double> step = steps_++ == 0 ? sides.sums[0] / sides.counts[0] : li_step(sides);
  const double next = step ? comparable(question_.origin + *step, dtype_) : question_.threshold;
  const bool unchanged = std::exchange(last_below_, sides.counts[0]) == sides.counts[0];
  if (method_ == ThresholdMethod::kMean || !step || unchanged || steps_ == kMostSteps) return settle(next);
  question_.threshold = next;
}

}  // namespace gpukit
