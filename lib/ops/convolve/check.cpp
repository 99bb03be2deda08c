// Each element against its weighted sum, in double precision and a run of one row at a time. The error is relative to
// the largest sum that this input and kernel could give, since the errors of a convolution by FFT are spread evenly.
//
// For a large kernel that would cost more than the job, so the runs are screened first: the total of a run follows from
// the totals of stretches of the input. The runs that miss, and the one that comes nearest to missing, are then
// compared.
#include <algorithm>
#include <array>
#include <numeric>

#include "lib/image/picture.hpp"
#include "lib/image/plain_picture.hpp"
#include "lib/ops/convolve/convolve.hpp"
#include "lib/primitives/checksums.hpp"
#include "lib/system/vectorised.hpp"

namespace gpukit {
namespace {

constexpr Index kOutsideRow = -1;

void add_scaled(const double* values, double weight, Index count, double* sums) {
  if (weight == 0) return;  // so that it does not spread a NaN
  vectorised([=] {
    double* __restrict const out = sums;
    for (Index i = 0; i < count; ++i) out[i] += weight * values[i];
  });
}

// Combines values in several lanes at once, which the compiler turns into vectors.
template <class Term, class Combine>
double fold(Index count, const Term& term, const Combine& combine) {
  constexpr Index kLanes = 16;
  std::array<double, kLanes> lanes{};
  vectorised([&] {
    std::array<double, kLanes> own{};
    Index i = 0;
    for (; i + kLanes <= count; i += kLanes) {
#pragma GCC unroll 1
      for (Index lane = 0; lane < kLanes; ++lane) own[lane] = combine(own[lane], term(i + lane));
    }
    lanes = own;
    for (; i < count; ++i) lanes[0] = combine(lanes[0], term(i));
  });
  return std::accumulate(lanes.begin(), lanes.end(), 0.0, combine);
}

double total_of(const double* values, Index count) {
  return fold(count, [=](Index i) { return values[i]; }, std::plus());
}

double largest_finite(const Array& array, const Workers& workers) {
  constexpr Index kBlock = 2048;
  return worst_error(divide_up(array.spec.stored(), kBlock), kBlock, workers, [&](Index block) {
    std::array<double, kBlock> values;
    const Index count = std::min(kBlock, array.spec.stored() - block * kBlock);
    widen(array.data(), array.dtype(), block * kBlock, count, values.data());
    return fold(
        count, [&](Index i) { return std::abs(values[i]) < HUGE_VAL ? std::abs(values[i]) : 0; }, larger<double>);
  });
}

// Both arrays are seen as rows along one axis, with a few channels behind it, and the rows are cut into runs.
class DirectSums {
 public:
  DirectSums(const Correlation& c, const Filter& filter, const Array& input, const Array& result, double scale)
      : c_(c), filter_(filter), input_(input), result_(result), scale_(scale), along_(c.shape.size() - 1) {
    constexpr Index kMostChannels = 16;
    for (; along_ > 0 && c.taps[along_] == 1 && channels_ * c.shape[along_] <= kMostChannels; --along_)
      channels_ *= c.shape[along_];
    taps_ = c.taps[along_];
    kernel_rows_ = element_count(c.taps) / taps_;
    run_ = std::max(1024 / channels_, 8 * taps_);
    runs_ = divide_up(c.out_shape[along_], run_);
    if (!filter.factors) return;
    line_ = (*filter.factors)[along_];
    for (size_t axis = along_ + 1; axis < c.shape.size(); ++axis) {
      for (double& weight : line_) weight *= (*filter.factors)[axis][0];
    }
  }

  [[nodiscard]] Index count() const { return element_count(std::span(c_.out_shape).first(along_)) * runs_; }
  [[nodiscard]] Index run_size() const { return std::min(run_, c_.out_shape[along_]) * channels_; }
  [[nodiscard]] Index steps_an_element() const { return line_.empty() ? kernel_rows_ * taps_ : kernel_rows_ + taps_; }

  [[nodiscard]] double error_in(Index number) const {
    const Index count = length_of(number) * channels_;
    const Index reach = count + (taps_ - 1) * channels_;
    std::vector<double> samples(reach);
    std::vector<double> down(line_.empty() ? 0 : reach);
    std::vector<double> sums(count);
    const auto add_across = [&](const double* values, const double* weights) {
      for (Index tap = 0; tap < taps_; ++tap) add_scaled(values + tap * channels_, weights[tap], count, sums.data());
    };
    for_kernel_rows(number, [&](Index kernel_row, Index row, double factor) {
      load(row, number % runs_, samples);
      if (line_.empty()) return add_across(samples.data(), &filter_.weights[kernel_row * taps_]);
      add_scaled(samples.data(), factor, reach, down.data());
    });
    if (!line_.empty()) add_across(down.data(), line_.data());

    const Index first = first_of(number);
    if (is_floating(result_.dtype())) {
      widen(result_.data(), result_.dtype(), first, count, samples.data());
      const auto difference = [got = samples.data(), expected = sums.data()](Index i) {
        return std::abs(got[i] - expected[i]) < HUGE_VAL ? std::abs(got[i] - expected[i]) : HUGE_VAL;
      };
      if (const double largest = fold(count, difference, larger<double>); largest < HUGE_VAL)
        return largest == 0 ? 0 : largest / scale_;
    }
    double worst = 0;
    for (Index i = 0; i < count; ++i) worst = worse(worst, stored_error(result_, first + i, sums[i], scale_));
    return worst;
  }

  // For each run, by how much its total misses, over the scale and the root of its length.
  [[nodiscard]] std::vector<double> misses(const Workers& workers) const {
    // For each row of the input, one outside it, and each run: what every tap along the row sees in all.
    const Index rows = element_count(std::span(c_.shape).first(along_));
    const Index kept = line_.empty() ? taps_ : 1;
    std::vector<double> seen((rows + 1) * runs_ * kept);
    workers.for_ranges((rows + 1) * runs_, grain_for(run_size()), [&](Index begin, Index end) {
      std::vector<double> samples;
      for (Index number = begin; number < end; ++number) {
        const Index count = length_of(number) * channels_;
        samples.resize(count + (taps_ - 1) * channels_);
        load(number / runs_ + kOutsideRow, number % runs_, samples);
        double total = total_of(samples.data(), count);
        for (Index tap = 0; tap < taps_; ++tap) {
          for (Index i = (tap - 1) * channels_; tap > 0 && i < tap * channels_; ++i)
            total += samples[count + i] - samples[i];
          seen[number * kept + tap % kept] += line_.empty() ? total : line_[tap] * total;
        }
      }
    });
    std::vector<double> misses(count());
    workers.for_ranges(count(), grain_for(run_size()), [&](Index begin, Index end) {
      std::vector<double> got(run_size());
      for (Index number = begin; number < end; ++number) {
        const Index count = length_of(number) * channels_;
        widen(result_.data(), result_.dtype(), first_of(number), count, got.data());
        double miss = total_of(got.data(), count);
        for_kernel_rows(number, [&](Index kernel_row, Index row, double factor) {
          const double* const totals = &seen[((row - kOutsideRow) * runs_ + number % runs_) * kept];
          const double* const weights = &filter_.weights[kernel_row * taps_];
          miss -= line_.empty() ? fold(
                                      taps_, [=](Index i) { return totals[i] * weights[i]; }, std::plus())
                                : factor * totals[0];
        });
        misses[number] = std::isnan(miss) ? HUGE_VAL : miss == 0 ? 0 : std::abs(miss) / scale_ / std::sqrt(count);
      }
    });
    return misses;
  }

 private:
  [[nodiscard]] Index length_of(Index number) const {
    return std::min(run_, c_.out_shape[along_] - number % runs_ * run_);
  }
  [[nodiscard]] Index first_of(Index number) const {
    return (number / runs_ * c_.out_shape[along_] + number % runs_ * run_) * channels_;
  }

  [[nodiscard]] bool is_fill(Index position, size_t axis) const {
    return c_.border == Border::kConstant && (position < 0 || position >= c_.shape[axis]);
  }

  // Calls use(row of the kernel, row of the input under it, that row's factor if the kernel is a product of lines).
  template <class Use>
  void for_kernel_rows(Index number, const Use& use) const {
    for (Index kernel_row = 0; kernel_row < kernel_rows_; ++kernel_row) {
      Index row = 0;
      bool outside = false;
      double factor = 1;
      Index output = number / runs_;
      Index tap = kernel_row;
      Index stride = 1;
      for (size_t axis = along_; axis-- > 0;
           output /= c_.out_shape[axis], tap /= c_.taps[axis], stride *= c_.shape[axis]) {
        const Index position = output % c_.out_shape[axis] + c_.offsets[axis] + tap % c_.taps[axis];
        outside |= is_fill(position, axis);
        row += outside ? 0 : stride * plainly_inside(position, c_.shape[axis], c_.border);
        if (!line_.empty()) factor *= (*filter_.factors)[axis][tap % c_.taps[axis]];
      }
      use(kernel_row, outside ? kOutsideRow : row, factor);
    }
  }

  // Fills `samples` with all of an input row that a run reads, its border included.
  void load(Index row, Index run, std::vector<double>& samples) const {
    const Index width = c_.shape[along_];
    const Index first = run * run_ + c_.offsets[along_];
    for (Index x = first, end = first + std::ssize(samples) / channels_; x < end;) {
      const Index count = x >= 0 && x < width ? std::min(end, width) - x : 1;
      double* const out = &samples[(x - first) * channels_];
      if (row == kOutsideRow || is_fill(x, along_)) {
        std::fill_n(out, count * channels_, c_.fill);
      } else {
        widen(input_.data(), input_.dtype(), (row * width + plainly_inside(x, width, c_.border)) * channels_,
              count * channels_, out);
      }
      x += count;
    }
  }

  const Correlation& c_;
  const Filter& filter_;
  const Array& input_;
  const Array& result_;
  double scale_;
  size_t along_;
  Index channels_ = 1;
  Index taps_;                // along a row
  Index kernel_rows_;         // over all axes before that
  Index run_;                 // positions
  Index runs_;                // a row
  std::vector<double> line_;  // the kernel's factor along a row, if it has factors
};

}  // namespace

Check ConvolveProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  constexpr Index kWorthScreening = 8;  // steps an element
  constexpr Index kSmallResult = Index{1} << 18;
  const std::vector<double>& weights = filter_->weights;
  double scale = 0;
  for (const double weight : weights) scale += std::abs(weight);
  scale *= std::max(largest_finite(*originals[0], workers), std::abs(correlation_.fill));
  const double epsilon = epsilon_of(filtered_type(correlation_.sample));
  const double tolerance = (16 + 8 * std::sqrt(static_cast<double>(weights.size()))) * epsilon;

  const DirectSums reference(correlation_, *filter_, *originals[0], result, scale);
  std::vector<Index> runs;
  if (is_floating(result.dtype()) && result.spec.stored() > kSmallResult &&
      reference.steps_an_element() > kWorthScreening) {
    const std::vector<double> misses = reference.misses(workers);
    const Index nearest = std::ranges::max_element(misses) - misses.begin();
    for (Index run = 0; run < reference.count(); ++run) {
      if (run == nearest || misses[run] > tolerance / 4) runs.push_back(run);
    }
  }
  const auto work = static_cast<double>(reference.run_size() * reference.steps_an_element()) / 16;
  return {worst_error(runs.empty() ? reference.count() : std::ssize(runs), work, workers,
                      [&](Index i) { return reference.error_in(runs.empty() ? i : runs[i]); }),
          tolerance};
}

}  // namespace gpukit
