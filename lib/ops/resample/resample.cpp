#include "lib/ops/resample/resample.hpp"

#include <bit>
#include <mutex>
#include <numbers>
#include <numeric>
#include <utility>

#include "lib/core/config.hpp"
#include "lib/core/derive.hpp"
#include "lib/model/forwarding.hpp"

namespace gpukit {

class LowPassWeights {
 public:
  const std::vector<double>& get(const RateRatio& ratio, const Workers& workers) {
    const std::scoped_lock lock(mutex_);
    if (!weights_.empty()) return weights_;
    const auto reach = static_cast<double>(ratio.reach());
    std::vector<double> h(static_cast<size_t>(ratio.reach() + 1));
    workers.for_ranges(std::ssize(h), 1 << 12, [&](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        const double share = static_cast<double>(i) / reach;
        const double angle = std::numbers::pi * RateRatio::kLobes * share;
        h[i] = (i == 0 ? 1 : std::sin(angle) / angle) *
               std::cyl_bessel_i(0.0, RateRatio::kKaiserBeta * std::sqrt(1 - share * share));
      }
    });
    const double gain = static_cast<double>(ratio.up) / (2 * std::accumulate(h.begin(), h.end(), 0.0) - h[0]);
    for (double& weight : h) weight *= gain;
    return weights_ = std::move(h);
  }

 private:
  std::mutex mutex_;
  std::vector<double> weights_;
};

namespace {

constexpr Index kLargestTerm = 1 << 20;  // of the ratio; the filter has twenty times as many weights

// By continued fractions, since a rate need not be a whole number.
RateRatio ratio_between(double from, double to) {
  RateRatio ratio{1, 0};
  RateRatio before{0, 1};
  long double rest = static_cast<long double>(to) / from;
  while (rest <= kLargestTerm) {
    const auto whole = static_cast<Index>(rest);
    const RateRatio next{whole * ratio.up + before.up, whole * ratio.down + before.down};
    if (std::max(next.up, next.down) > kLargestTerm) break;
    before = std::exchange(ratio, next);
    if (std::abs(from * static_cast<double>(ratio.up) / static_cast<double>(ratio.down) / to - 1) < 1e-15) return ratio;
    rest = 1 / (rest - std::floor(rest));
  }
  if (ratio.up == 0 || ratio.down == 0)
    refuse("from {} Hz to {} Hz is a factor of more than {}. Resample in two steps.", from, to, kLargestTerm);
  refuse("from {} Hz to {} Hz is not a ratio of whole numbers up to {}. The nearest rate that works is: --to {}", from,
         to, kLargestTerm, from * static_cast<double>(ratio.up) / static_cast<double>(ratio.down));
}

class ResampleOperation final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--to", "HZ", rate_, parse_frequency, "The new sample rate, such as 48000 or 44.1k.").required = true;
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const size_t time_axis = time_axis_of(request);
    const Spec& input = request.inputs[0];
    const RateRatio ratio = ratio_between(sample_rate_of(request), rate_.value());
    const Index outputs = divide_up(element_count(Shape{input.shape[time_axis], ratio.up}), ratio.down);
    std::unique_ptr<Problem> problem =
        ratio.up == ratio.down
            ? forwarding(signal_spec(request))
            : std::make_unique<ResampleProblem>(signal_spec(request), time_axis, ratio, outputs,
                                                ResampleProblem::Offsets(), std::make_shared<LowPassWeights>());
    Metadata& metadata = problem->output->metadata = filtered_meaning(input.metadata, time_axis == 0 ? *rate_ : 0);
    IndexMap map = IndexMap::identity(problem->output->shape);
    map.axes[time_axis].step = static_cast<double>(ratio.down) / static_cast<double>(ratio.up);
    metadata.geometry = derive_geometry(input, map);
    metadata.row_names.reset();
    if (time_axis == 1) metadata.columns.clear();
    problem->keeps_records = true;
    problem->note = doubt_about_axes(request);
    if (problem->note.empty() && input.metadata.row_names)
      problem->note = "the column of --index is left out, since the result has other rows.";
    return problem;
  }

 private:
  std::optional<double> rate_;
};

}  // namespace

ResampleProblem::ResampleProblem(const Spec& signal, size_t time_axis, RateRatio ratio, Index outputs, Offsets offsets,
                                 std::shared_ptr<LowPassWeights> weights)
    : time_axis_(time_axis),
      channels_(real_channels(signal, time_axis)),
      ratio_(ratio),
      offsets_(offsets),
      weights_(std::move(weights)) {
  inputs = {signal};
  output = signal;
  output->shape[time_axis] = outputs;
}

// On a GPU, about as many threads share an output as there are inputs to each, unless a row fills a sector anyway.
Index ResampleProblem::team(bool on_gpu) const {
  constexpr Index kWideRow = 8;
  constexpr Index kWarp = 32;
  if (!on_gpu) return divide_up(most_taps(), kCpuTapsTogether) * kCpuTapsTogether;
  const Index wanted = channels_ >= kWideRow ? 1 : std::clamp<Index>(ratio_.down / ratio_.up, 1, kWarp);
  return static_cast<Index>(std::bit_floor(static_cast<std::uint64_t>(wanted)));
}

Cost ResampleProblem::cost(const Variant& variant) const {
  const Index sums = output->shape[time_axis_] * channels_;
  const Index table = ratio_.up * (most_taps() + team(variant.on_gpu())) * size_of(real_type_of(output->dtype));
  // The kernel counts the threads of one cycle of phases in 32 bits.
  const bool too_wide = variant.on_gpu() && ratio_.up * channels_ * team(true) > INT32_MAX;
  return {.bytes = footprint(),
          .flops = static_cast<double>(sums) * static_cast<double>(8 * most_taps() + (variant.on_gpu() ? 0 : 100)),
          .scratch = too_wide ? kTooLargeForOnePiece : table};
}

template <class T>
Step ResampleProblem::prepare_as(const Workspace& workspace) const {
  const std::vector<double>& h = weights_->get(ratio_, workspace.workers);
  const Index together = team(workspace.card != nullptr);
  std::vector<ResamplingPhase> phases;
  std::vector<T> table(static_cast<size_t>(divide_up(most_taps(), together) * together * ratio_.up));
  for (Index q = 0; q < ratio_.up; ++q) {
    const Index first = ratio_.first_input(q);
    const Index taps = ratio_.last_input(q) - first + 1;
    phases.push_back({static_cast<int>(first), static_cast<int>(taps)});
    for (Index tap = 0; tap < taps; ++tap) {
      table[(tap / together * ratio_.up + q) * together + tap % together] =
          static_cast<T>(h[std::abs(q * ratio_.down - (first + tap) * ratio_.up)]);
    }
  }
  return [this, together, phases = workspace.constants(phases), table = workspace.constants(table)](const Run& run) {
    const Polyphase<T> job{.up = static_cast<int>(ratio_.up),
                           .down = static_cast<int>(ratio_.down),
                           .phases = phases.get(),
                           .team = static_cast<int>(together),
                           .weights = table.get(),
                           .in = run.input().data<T>(),
                           .rows = inputs[0].shape[time_axis_],
                           .channels = channels_,
                           .shift = offsets_.output / ratio_.up * ratio_.down - offsets_.input,
                           .out = run.output.data<T>(),
                           .first_output = offsets_.output % ratio_.up,
                           .outputs = output->shape[time_axis_]};
    if constexpr (kWithCuda) {
      if (run.workspace.card != nullptr) return launch_polyphase(job, run.stream());
    }
    resample_on_cpu(job, run.workspace.workers);
  };
}

Step ResampleProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  return is_double(output->dtype) ? prepare_as<double>(workspace) : prepare_as<float>(workspace);
}

Tile ResampleProblem::tile(const Box& box) const {
  const Index first = box.begin[time_axis_];
  const Index count = box.extent[time_axis_];
  const Box read = during(box, time_axis_, std::max<Index>(ratio_.first_input(first), 0),
                          std::min(ratio_.last_input(first + count - 1) + 1, inputs[0].shape[time_axis_]));
  const Offsets offsets{read.begin[time_axis_], first};
  return {std::make_unique<ResampleProblem>(Spec{inputs[0].dtype, read.extent}, time_axis_, ratio_, count, offsets,
                                            weights_),
          {read},
          Shape{first % ratio_.up, first / ratio_.up * ratio_.down - offsets.input}};
}

Declaration declare_resample() {
  return {
      .name = "resample",
      .summary = "Change a signal's sample rate, as scipy.signal.resample_poly does.",
      .inputs = {"A"},
      .variants = {{"polyphase", Backend::kKernel, "each output applies only the weights that meet a sample", 0.5},
                   {"vectorised", Backend::kCpu, "the same, on all threads", 0.6}},
      .examples = {"resample data/chirps.wav --to 48k -o chirps48.flac",
                   "resample data/signal.csv --rate 500 --to 200 -o slower.csv"},
      .bench = {{1 << 14, 1 << 17, 1 << 20, 1 << 23}, {"normal --shape {n}"}, "--rate 44100 --to 48000"},
      .hints = {.takes_rate = true},
      .make = make_operation<ResampleOperation>,
  };
}

}  // namespace gpukit
