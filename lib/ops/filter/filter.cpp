#include "lib/ops/filter/filter.hpp"

#include <bit>

#include "lib/device/for_each.hpp"

namespace gpukit {
namespace {

class FilterOperation final : public Operation {
 public:
  void declare(Options& options) override {
    declare_band(options, "--lowpass", PassBand::kLow, "Keep what lies below this frequency, such as 440 or 12.5k.");
    declare_band(options, "--highpass", PassBand::kHigh, "Keep what lies above this frequency.");
    declare_band(options, "--bandpass", PassBand::kBetween, "Keep what lies between these two frequencies.");
    declare_band(options, "--bandstop", PassBand::kOutside, "Remove what lies between these two frequencies.");
    options.count("--order", order_, 1, kMostSections, "The order of the Butterworth filter. Default: 4.");
    options.array("--sos", "FILE", sections_, "Your own second-order sections, in SciPy's rows of six.");
    options.flag("--causal", causal_,
                 "Filter forwards only, as sosfilt does. The default also goes backwards, which cancels the delay.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    return {std::move(words), sections_.empty() ? std::vector<std::string>() : std::vector{sections_}};
  }

  void resolve(const Loader& /*load*/) override {
    if (bands_given_ + (sections_.empty() ? 0 : 1) != 1) {
      refuse(
          "filter takes exactly one of --lowpass, --highpass, --bandpass, --bandstop and --sos. For two, chain two "
          "filters.");
    }
    if (order_ && !sections_.empty())
      refuse("--order applies to a Butterworth filter, not to the sections of --sos. Leave it out.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const size_t time_axis = time_axis_of(request);
    const Spec& input = request.inputs[0];
    const Cascade cascade = sections_.empty() ? design(request) : read_sections(*request.option_arrays[0]);
    const Index samples = input.shape[time_axis];
    if (!causal_ && samples <= extension_of(cascade)) {
      refuse(
          "{} is too short to filter: it has {} along its first axis, and this filter needs more than {}. Add "
          "--causal, or lower --order.",
          request.names[0], counted(samples, "sample"), extension_of(cascade));
    }
    for (int i = 0; i < cascade.count && !causal_; ++i) {
      if (1 + cascade.sections[i].a1 + cascade.sections[i].a2 == 0)
        refuse("row {} of --sos integrates, so it never settles and cannot run in both directions. Add --causal.",
               i + 1);
    }
    auto problem = std::make_unique<FilterProblem>(
        signal_spec(request), time_axis,
        std::make_shared<RecursiveFilter>(RecursiveFilter{cascade, Decay(cascade), causal_}),
        FilterStretch{0, samples});
    const double rate = input.metadata.sample_rate > 0 ? input.metadata.sample_rate : request.sample_rate;
    problem->output->metadata = filtered_meaning(input.metadata, time_axis == 0 ? rate : 0);
    problem->keeps_records = true;
    problem->note = doubt_about_axes(request);
    return problem;
  }

 private:
  void declare_band(Options& options, const std::string& name, PassBand band, const std::string& help) {
    const size_t count = band == PassBand::kLow || band == PassBand::kHigh ? 1 : 2;
    Option& option = options.add(name, count == 1 ? "HZ" : "LO,HI", help, [=, this](const std::string& text) {
      cut_offs_.clear();
      for (const std::string_view word : split(text, ",")) cut_offs_.push_back(parse_frequency(word));
      if (cut_offs_.size() != count || (count == 2 && cut_offs_[0] >= cut_offs_[1]))
        refuse("it takes {}", count == 1 ? "one frequency" : "two frequencies, the lower first");
      band_ = band;
      band_option_ = name;
      ++bands_given_;
    });
    option.type = count == 1 ? OptionType::kReal : OptionType::kReals;
  }

  [[nodiscard]] Cascade design(const Request& request) const {
    // Nearer to 0 or to half the rate, doubles can no longer say where the poles are.
    constexpr double kLeastShare = 1e-7;
    const double rate = sample_rate_of(request);
    std::vector<double> shares;
    for (const double hertz : cut_offs_) {
      if (hertz / rate > 0.5 - kLeastShare) {
        refuse("{} has a cut-off of {} Hz, but it must lie below {} Hz, which is half the rate of {}.", band_option_,
               hertz, rate / 2, request.names[0]);
      }
      if (hertz / rate < kLeastShare) {
        refuse(
            "{} has a cut-off of {} Hz, which is under a ten-millionth of the rate of {}. Resample to a lower rate "
            "first.",
            band_option_, hertz, request.names[0]);
      }
      shares.push_back(hertz / rate);
    }
    return butterworth(band_, static_cast<int>(order_.value_or(4)), shares);
  }

  PassBand band_ = PassBand::kLow;
  std::string band_option_;
  int bands_given_ = 0;
  std::vector<double> cut_offs_;
  std::optional<Index> order_;
  std::string sections_;
  bool causal_ = false;
};

template <class T>
void run_sweep(const FilterSweep<T>& sweep, const Workspace& place) {
  if constexpr (kWithCuda) {
    if (place.card != nullptr) return launch_filter_sweep(sweep, place.stream->handle());
  }
  sweep_on_cpu(sweep, place.workers);
}

// The three steps of kernels/filter/sections.hpp. `decays` has a matrix for each round of the scan, and `spare` has
// room for the states once more.
template <class T>
void run_scan(FilterSweep<T> sweep, const std::vector<std::shared_ptr<double>>& decays, double* spare,
              const Workspace& place) {
  sweep.trial = true;
  run_sweep(sweep, place);
  const int size = sweep.cascade.state_size();
  for (Index distance = sweep.channels; const std::shared_ptr<double>& decay : decays) {
    for_each(place, size * sweep.lines(), CarryStates{decay.get(), size, sweep.lines(), distance, sweep.states, spare});
    std::swap(sweep.states, spare);
    distance *= 2;
  }
  sweep.trial = false;
  run_sweep(sweep, place);
}

}  // namespace

FilterProblem::FilterProblem(const Spec& signal, size_t time_axis, std::shared_ptr<const RecursiveFilter> filter,
                             FilterStretch stretch)
    : filter_(std::move(filter)),
      stretch_(std::move(stretch)),
      time_axis_(time_axis),
      channels_(real_channels(signal, time_axis)) {
  inputs = {signal};
  output = signal;
  output->shape[time_axis] = stretch_.kept_end - stretch_.kept_begin;
  if (stretch_.gives != FilterStretch::Gives::kSamples)
    output = {DType::kFloat64, {filter_->cascade.state_size(), channels_}};
}

// Long chunks make few states to carry, but there must be lines for all threads. The length does not depend on their
// number, so neither do the result's last bits.
Index FilterProblem::chunk(bool on_gpu) const {
  const Index lines = on_gpu ? 1 << 18 : 1 << 10;
  const Index length = std::clamp<Index>(rows() * channels_ / lines, 256, 1 << 16);
  return divide_up(std::min(length, rows()), kFilterStage) * kFilterStage;
}

Cost FilterProblem::cost(const Variant& variant) const {
  constexpr double kFlopsASection = 9;
  const Index length = chunk(variant.on_gpu());
  const Index bytes = rows() * channels_ * size_of(real_type_of(inputs[0].dtype));
  const double trial = std::min(1.0, static_cast<double>(filter_->decay.memory()) / static_cast<double>(length));
  const double directions = sweeps_backwards() ? 2 : 1;
  const Index state_bytes = filter_->cascade.state_size() * channels_ * Index{sizeof(double)};
  return {
      .bytes = directions * (2 + trial) * static_cast<double>(bytes),
      .flops = directions * (1 + trial) * kFlopsASection * static_cast<double>(rows() * channels_) *
               (filter_->cascade.count + (variant.on_gpu() ? 0 : 2)),
      .launches = 6 * directions,
      .scratch = (2 * divide_up(rows(), length) + 4) * state_bytes + (sweeps_backwards() && !keeps_all() ? bytes : 0),
      .in_double = true};
}

template <class T>
Step FilterProblem::prepare_as(const Workspace& workspace) const {
  const Cascade& cascade = filter_->cascade;
  const Index length = chunk(workspace.card != nullptr);
  const Index memory = filter_->decay.memory();
  std::vector<std::shared_ptr<double>> decays;
  for (Index steps = length; steps < std::min(memory, rows()); steps *= 2)
    decays.push_back(workspace.constants(filter_->decay.after(steps)));
  const Index state_size = cascade.state_size() * channels_;
  const Index all_states = state_size * divide_up(rows(), length);
  const auto start_from = [&](const std::vector<double>& given) {
    return workspace.constants(given.empty() ? std::vector<double>(state_size) : given);
  };
  return [=, this, forward_start = start_from(stretch_.forward_start),
          backward_start = start_from(stretch_.backward_start),
          states = workspace.scratch<double>(2 * all_states + state_size), faulty = workspace.scratch<int>(1),
          between =
              sweeps_backwards() && !keeps_all() ? workspace.scratch<T>(rows() * channels_) : nullptr](const Run& run) {
    const Workspace& place = run.workspace;
    const T* const in = run.input().data<T>();
    const auto extend = [&](Index row, Index inwards, const double* last, double* start) {
      for_each(place, channels_,
               ExtendEnd<T>{cascade, in + row * channels_, inwards * channels_, channels_, extension_of(cascade), last,
                            start});
    };
    place.zero(faulty.get(), sizeof(int));
    FilterSweep<T> sweep{.cascade = cascade,
                         .in = in + stretch_.begin * channels_,
                         .rows = rows(),
                         .channels = channels_,
                         .chunk = length,
                         .skipped = std::max<Index>(length - memory, 0) / kFilterStage * kFilterStage,
                         .start = forward_start.get(),
                         .states = states.get(),
                         .last = states.get() + 2 * all_states,
                         .faulty = faulty.get()};
    if (!filter_->causal && stretch_.forward_start.empty()) extend(stretch_.begin, 1, nullptr, forward_start.get());
    if (sweeps_backwards()) {
      sweep.out = between ? between.get() : run.output.data<T>();
      sweep.kept_end = rows();
      run_scan(sweep, decays, states.get() + all_states, place);
      if (stretch_.backward_start.empty()) extend(stretch_.end - 1, -1, sweep.last, backward_start.get());
      sweep.in = sweep.out;
      sweep.start = backward_start.get();
      sweep.backwards = true;
    }
    sweep.out = run.output.data<T>();
    sweep.kept_begin = stretch_.kept_begin - stretch_.begin;
    sweep.kept_end = stretch_.kept_end - stretch_.begin;
    if (stretch_.gives != FilterStretch::Gives::kSamples) sweep.last = run.output.data<double>();
    run_scan(sweep, decays, states.get() + all_states, place);
    if (place.fetch(faulty.get(), 1)[0] != 0) {
      fail(
          ErrorKind::kAnswer,
          "{} has NaN or infinity, which a recursive filter would spread over the whole result. Replace them first, as "
          "in: eval 'where(isfinite(x), x, 0)'",
          run.names[0]);
    }
  };
}

Step FilterProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  return is_double(inputs[0].dtype) ? prepare_as<double>(workspace) : prepare_as<float>(workspace);
}

Declaration declare_filter() {
  return {
      .name = "filter",
      .summary =
          "Keep or remove a band of a signal's frequencies with a Butterworth filter, as scipy.signal.sosfiltfilt "
          "does.",
      .inputs = {"A"},
      .variants = {{"scan", Backend::kKernel, "chunks run side by side, and a scan joins their states", 0.5},
                   {"lanes", Backend::kCpu, "the same, with a chunk in each lane of a vector", 0.5}},
      .examples = {"filter data/chirps.wav --lowpass 1k -o low.wav",
                   "filter data/signal.csv --rate 500 --bandstop 48,52 --order 2 --causal -o clean.csv"},
      .bench = {{1 << 14, 1 << 17, 1 << 20, 1 << 23}, {"normal --shape {n}"}, "--rate 48000 --lowpass 1000"},
      .hints = {.takes_rate = true},
      .make = make_operation<FilterOperation>,
  };
}

}  // namespace gpukit
