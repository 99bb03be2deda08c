#include "lib/ops/psd/psd.hpp"

#include "lib/arrays/records.hpp"
#include "lib/core/chart.hpp"

namespace gpukit {
namespace {

class Psd final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--length", length_, 1, INT32_MAX, "Samples in a frame. Default: 1024.");
    options.count("--hop", hop_, 1, INT32_MAX, "Samples from one frame to the next. Default: half the length.");
    options.choice("--window", window_, window_choices(), "Multiply each frame by this periodic window.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const size_t time_axis = time_axis_of(request);
    const Spec& input = request.inputs[0];
    const double rate = sample_rate_of(request);
    const Index samples = input.shape[time_axis];
    if (samples < length_) {
      refuse("{} has {} along its first axis, which is shorter than a frame of {}. Lower --length.", request.names[0],
             counted(samples, "sample"), length_);
    }
    const Index hop = hop_.value_or(length_ - length_ / 2);
    auto problem = std::make_unique<PsdProblem>(
        signal_spec(request), time_axis, WelchSettings{length_, hop, window_, rate, 1 + (samples - length_) / hop});
    const Index channels = problem->output->shape[1] - 1;
    const std::vector<std::string> names = time_axis == 0 ? column_names(input) : std::vector<std::string>();
    std::vector<std::pair<std::string, DType>> columns{{"frequency", DType::kFloat64}};
    Chart chart{.across = {"Frequency", "Hz"}, .up = {"Power density", "1/Hz", true}};
    for (Index c = 0; c < channels; ++c) {
      columns.emplace_back(channels == 1 ? "power" : fmt::format("power_c{}", c), DType::kFloat64);
      chart.curves.push_back(channels == 1                   ? ""
                             : std::ssize(names) == channels ? names[c]
                                                             : fmt::format("channel {}", c));
    }
    problem->output = table_spec(problem->output->shape[0], columns);
    problem->output->metadata.chart = std::make_shared<Chart>(std::move(chart));
    problem->keeps_records = true;
    problem->note = doubt_about_axes(request);
    return problem;
  }

 private:
  Index length_ = 1024;
  std::optional<Index> hop_;
  FftWindow window_ = FftWindow::kHann;
};

}  // namespace

PsdProblem::PsdProblem(const Spec& signal, size_t time_axis, const WelchSettings& settings)
    : settings_(settings),
      time_axis_(time_axis),
      channels_(signal.stored() / signal.shape[time_axis]),
      frames_(1 + (signal.shape[time_axis] - settings.length) / settings.hop) {
  inputs = {signal};
  output = {DType::kFloat64, {is_complex(signal.dtype) ? settings.length : settings.length / 2 + 1, 1 + channels_}};
}

std::optional<Fold> PsdProblem::fold() const {
  const auto table = std::make_shared<std::vector<double>>();
  const auto part = [this](const Box& frames) {
    const Index first = frames.begin[0] * settings_.hop;
    const Box read = during(Box::whole(inputs[0].shape), time_axis_, first,
                            first + (frames.extent[0] - 1) * settings_.hop + settings_.length);
    return Tile{
        std::make_unique<PsdProblem>(Spec{inputs[0].dtype, read.extent}, time_axis_, settings_), {read}, Shape()};
  };
  const auto add = [this, table](const Box& /*frames*/, const Array& partial) {
    table->resize(static_cast<size_t>(partial.spec.stored()));
    for (Index i = 0; i < partial.spec.stored(); ++i)
      (*table)[i] = partial.data<double>()[i] + (i % (1 + channels_) == 0 ? 0 : (*table)[i]);
  };
  return Fold{{frames_}, part, add, [table](const Run& run) { std::ranges::copy(*table, run.output.data<double>()); }};
}

Declaration declare_psd() {
  return {
      .name = "psd",
      .summary =
          "Estimate a signal's power spectral density, as scipy.signal.welch does. The result is a table, or a plot if "
          "-o is a picture.",
      .inputs = {"A"},
      .variants = {{"fused", Backend::kKernel, "window, transform and sum in one pass", 0.4},
                   {"cufft", Backend::kLibrary, "frames cut out for cuFFT, of any length", 0.5, Library::kCufft},
                   {"stockham", Backend::kCpu, "frames cut out for the CPU's transform", 0.3}},
      .examples = {"psd data/chirps.wav --length 256 -o spectrum.png",
                   "psd data/signal.csv --rate 500 --length 64 -o power.csv"},
      .bench = {{1 << 14, 1 << 17, 1 << 20, 1 << 23}, {"normal --shape {n}"}, "--rate 48000"},
      .hints = {.takes_rate = true},
      .make = make_operation<Psd>,
  };
}

}  // namespace gpukit
