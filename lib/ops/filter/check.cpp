// Each channel from its first sample to its last and back, one sample at a time, in long double.
#include <algorithm>

#include "lib/arrays/comparison.hpp"
#include "lib/ops/filter/filter.hpp"

namespace gpukit {
namespace {

class PlainCascade {
 public:
  explicit PlainCascade(const Cascade& cascade)
      : sections_(cascade.sections, static_cast<size_t>(cascade.count)), state_(2 * sections_.size()) {}

  long double step(long double x) {
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section& c = sections_[i];
      const long double y = c.b0 * x + state_[2 * i];
      state_[2 * i] = c.b1 * x - c.a1 * y + state_[2 * i + 1];
      state_[2 * i + 1] = c.b2 * x - c.a2 * y;
      x = y;
    }
    return x;
  }

  // The state that a constant input leaves in the end.
  void settle(long double x) {
    for (size_t i = 0; i < sections_.size(); ++i) {
      const Section& c = sections_[i];
      const long double y = x * (0.0L + c.b0 + c.b1 + c.b2) / (1.0L + c.a1 + c.a2);
      state_[2 * i + 1] = c.b2 * x - c.a2 * y;
      state_[2 * i] = c.b1 * x - c.a1 * y + state_[2 * i + 1];
      x = y;
    }
  }

  void load(const std::vector<double>& stored, Index channel) {
    const size_t channels = stored.size() / state_.size();
    for (size_t i = 0; i < state_.size(); ++i)
      state_[i] = stored[i * channels + channel] - (i % 2 == 1 ? sections_[i / 2].sign() * state_[i - 1] : 0);
  }

  [[nodiscard]] std::vector<double> stored() const {
    std::vector<double> numbers;
    for (size_t i = 0; i < state_.size(); ++i)
      numbers.push_back(static_cast<double>(state_[i] + (i % 2 == 1 ? sections_[i / 2].sign() * state_[i - 1] : 0)));
    return numbers;
  }

 private:
  std::span<const Section> sections_;
  std::vector<long double> state_;
};

}  // namespace

// The tolerance covers the rounding of the samples, and that of double precision as the filter's memory magnifies it.
Check FilterProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Index extension = extension_of(filter_->cascade);
  const auto error_in = [&](Index channel) {
    const auto x = [&](Index row) -> long double { return part_at(*originals[0], row * channels_ + channel); };
    PlainCascade plain(filter_->cascade);
    if (!stretch_.forward_start.empty()) {
      plain.load(stretch_.forward_start, channel);
    } else if (!filter_->causal) {
      plain.settle(2 * x(stretch_.begin) - x(stretch_.begin + extension));
      for (Index i = extension; i > 0; --i) plain.step(2 * x(stretch_.begin) - x(stretch_.begin + i));
    }
    double scale = smallest_normal(inputs[0].dtype);
    std::vector<double> y;
    for (Index row = stretch_.begin; row < stretch_.end; ++row) {
      if (row % kGrain == 0) workers.check_cancelled();
      y.push_back(static_cast<double>(plain.step(x(row))));
      scale = std::max({scale, std::abs(y.back()), std::abs(static_cast<double>(x(row)))});
    }
    if (sweeps_backwards()) {
      for (Index i = 1; i <= extension && stretch_.backward_start.empty(); ++i)
        y.push_back(static_cast<double>(plain.step(2 * x(stretch_.end - 1) - x(stretch_.end - 1 - i))));
      stretch_.backward_start.empty() ? plain.settle(y.back()) : plain.load(stretch_.backward_start, channel);
      for (size_t i = y.size(); i-- > 0;)
        scale = std::max(scale, std::abs(y[i] = static_cast<double>(plain.step(y[i]))));
    }
    const bool samples = stretch_.gives == FilterStretch::Gives::kSamples;
    const std::vector<double> expected = samples ? std::vector(y.begin() + stretch_.kept_begin - stretch_.begin,
                                                               y.begin() + stretch_.kept_end - stretch_.begin)
                                                 : plain.stored();
    scale = std::max(scale, std::abs(std::ranges::max(expected, {}, magnitude<double>)));
    double worst = 0;
    for (Index i = 0; i < std::ssize(expected); ++i)
      worst = worse(worst, scaled_error(part_at(result, i * channels_ + channel), expected[i], scale));
    return worst;
  };
  const auto memory = static_cast<double>(std::min(filter_->decay.memory(), 16 * rows()));
  return {worst_error(channels_, static_cast<double>(rows()), workers, error_in),
          32 * epsilon_of(inputs[0].dtype) + 4 * epsilon_of(DType::kFloat64) * std::pow(memory, 1.5)};
}

}  // namespace gpukit
