#include "lib/ops/fft/spectrogram.hpp"

#include "kernels/fft/frames.hpp"
#include "lib/arrays/comparison.hpp"
#include "lib/core/chart.hpp"
#include "lib/device/for_each.hpp"
#include "lib/fourier/rows/rows.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {
namespace {

constexpr Index kUsualLength = 1024;

// `rate` is 0 if it is not known.
Chart chart_of(const Framing& framing, const Spec& signal, double rate) {
  const double second = rate > 0 ? rate : 1;
  const double bin = second / static_cast<double>(framing.length);
  const Index below_zero = is_complex(signal.dtype) ? framing.length / 2 : 0;
  Chart chart{
      .kind = Chart::Kind::kSpectrogram,
      .across = {"Time", rate > 0 ? "s" : "samples", false, 0.5 / bin, static_cast<double>(framing.hop) / second},
      .up = {"Frequency", rate > 0 ? "Hz" : "cycles a sample", false, -bin * static_cast<double>(below_zero), bin},
      .two_sided = is_complex(signal.dtype)};
  switch (framing.part) {
    case FftPart::kDecibels: chart.quantity = "Level (dBFS)"; break;
    case FftPart::kMagnitude: chart.quantity = "Magnitude"; break;
    case FftPart::kPower: chart.quantity = "Power"; break;
    case FftPart::kPhase: chart.quantity = "Phase (rad)"; break;
    case FftPart::kReal: chart.quantity = "Real part"; break;
    default: chart.quantity = "Imaginary part";
  }
  chart.decibels = framing.part == FftPart::kDecibels;
  // A real tone's amplitude is shared between two frequencies, of which the chart shows one.
  double peak = 0;
  for (Index i = 0; i < framing.length; ++i) peak += window_weight(framing.window, i, framing.length);
  if (!is_complex(signal.dtype)) peak /= 2;
  const bool samples = !is_floating(signal.dtype) && signal.dtype != DType::kBool && size_of(signal.dtype) <= 4;
  if (samples) peak = std::ldexp(peak, 8 * static_cast<int>(size_of(signal.dtype)) - 1);
  if (chart.decibels) chart.full_scale = 20 * std::log10(peak);
  chart.shows_peaks = chart.decibels || framing.part == FftPart::kMagnitude || framing.part == FftPart::kPower;
  return chart;
}

class Spectrogram final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--length", length_, 1, INT32_MAX, "Samples in a frame. Default: 1024.");
    options.count("--hop", hop_, 1, INT32_MAX, "Samples from one frame to the next. Default: a quarter of the length.");
    options.choice("--window", window_, window_choices(), "Multiply each frame by this periodic window.");
    options.choice("--part", part_, part_choices(),
                   "What to keep of each value. Default: magnitude, or db for a picture.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& signal = request.inputs[0];
    if (signal.rank() < 1 || signal.rank() > 2 || signal.stored() == 0)
      refuse("{}, but a signal is N or N x channels, with N samples, and cannot be empty.", request.describe_input(0));
    const size_t time_axis = time_axis_of(signal.shape);
    const Index samples = signal.shape[time_axis];
    if (time_axis == 0 && signal.rank() == 2 && signal.shape[1] > samples)
      refuse("{}, which is more channels than samples. Transpose it first.", request.describe_input(0));
    const Index length = length_.value_or(std::min(samples, kUsualLength));
    if (length > samples)
      refuse("{}, which is shorter than a frame of {}. Lower --length.", request.describe_input(0), length);
    const Framing framing{length, hop_.value_or(std::max<Index>(1, length / 4)), window_,
                          part_.value_or(request.wanted.to_picture ? FftPart::kDecibels : FftPart::kMagnitude)};
    const DType dtype = promote_to_floating(signal.dtype, request.wants_double() ? DType::kFloat64 : DType::kFloat32);
    auto problem = std::make_unique<SpectrogramProblem>(Spec{dtype, signal.shape}, time_axis, framing);
    const double own_rate = signal.metadata.sample_rate;
    if (request.wanted.to_picture && framing.part != FftPart::kComplex) {
      problem->output->metadata.chart =
          std::make_shared<Chart>(chart_of(framing, signal, own_rate > 0 ? own_rate : request.sample_rate));
    } else if (own_rate == 0 && request.sample_rate > 0) {
      refuse("--rate labels the axes of a spectrogram's chart, but the result does not go to a picture.");
    }
    if (!length_ && length < kUsualLength)
      problem->note =
          fmt::format("the signal has only {} samples, which make one frame. For more frames, lower --length.", length);
    return problem;
  }

 private:
  std::optional<Index> length_;
  std::optional<Index> hop_;
  FftWindow window_ = FftWindow::kHann;
  std::optional<FftPart> part_;
};

}  // namespace

SpectrogramProblem::SpectrogramProblem(const Spec& signal, size_t time_axis, const Framing& framing)
    : framing_(framing), time_axis_(time_axis), channels_(signal.stored() / signal.shape[time_axis]) {
  inputs = {signal};
  output = {floating_type(framing.part == FftPart::kComplex, is_double(signal.dtype)),
            {is_complex(signal.dtype) ? framing.length : framing.length / 2 + 1,
             1 + (signal.shape[time_axis] - framing.length) / framing.hop}};
  if (channels_ > 1) output->shape.push_back(channels_);
}

std::string SpectrogramProblem::refusal(const Variant& variant) const {
  const bool fits = framing_.length >= 4 && framing_.length % 2 == 0 && is_row_length(framing_.length / 2);
  if (variant.backend != Backend::kKernel || (fits && !is_complex(inputs[0].dtype))) return {};
  return "gpukit's own kernel takes a real signal, and a --length that is a power of two from 4 to 8192";
}

Index SpectrogramProblem::columns_at_once() const {
  return std::clamp<Index>((Index{1} << 21) / framing_.length, 1, columns());
}

Cost SpectrogramProblem::cost(const Variant& variant) const {
  const Index element = size_of(floating_type(true, is_double(inputs[0].dtype)));
  const double values = static_cast<double>(columns()) * static_cast<double>(framing_.length);
  const double flops = 5 * values * std::log2(static_cast<double>(framing_.length));
  if (variant.backend == Backend::kKernel) return {footprint(), flops / 2};
  return {footprint() + 4 * values * static_cast<double>(element), flops + 100 * values,
          3 * static_cast<double>(divide_up(columns(), columns_at_once())),
          2 * columns_at_once() * framing_.length * element};
}

template <class T>
Step SpectrogramProblem::prepare_fused(const std::shared_ptr<T>& window, const Workspace& workspace) const {
  const Index length = framing_.length;
  const auto twiddles = twiddle_table<T>(length / 2, workspace);
  const auto rotations = circle_table<T>(
      length / 4 + 1, [=](Index k) { return -static_cast<double>(k) / static_cast<double>(length); }, workspace);
  return [=, this](const Run& run) {
    const bool launched = launch_short_time_transform<T>(
        {length, framing_.hop, output->shape[1], channels_, twiddles.get(), rotations.get(), window.get(),
         run.input().data<T>(), run.output.data(), framing_.part},
        run.stream());
    if (!launched) throw Declined("this card has too little shared memory for that --length. Use another --backend.");
  };
}

template <class T>
Step SpectrogramProblem::prepare_staged(const std::shared_ptr<T>& window, const Workspace& workspace) const {
  const Index length = framing_.length;
  const Index count = columns_at_once();
  const TransformShape layout{{count, length}, {1}, std::is_same_v<T, double>, false};
  Transform transform;
  if (workspace.card == nullptr) {
    transform = plan_cpu_transform(layout, workspace);
  } else if constexpr (kWithCuda) {
    transform = plan_gpu_transform(layout, workspace);
  }
  return [=, this, rows = workspace.scratch<Complex<T>>(count * length)](const Run& run) {
    for (Index done = 0; done < columns(); done += count) {
      run.workspace.workers.check_cancelled();
      const Index first = std::min(done, columns() - count);  // the last lot overlaps, so that one plan serves all
      for_each(run.workspace, count * length,
               CutFrames<T>{run.input().data<T>(), is_complex(inputs[0].dtype), window.get(), length, framing_.hop,
                            channels_, first, rows.get()});
      transform(rows.get(), rows.get(), run.workspace);
      const PlaceFrames<T> place{rows.get(), length,    output->shape[0], first,
                                 count,      columns(), framing_.part,    run.output.data()};
      for_each(run.workspace, place.indices(), place);
    }
  };
}

Step SpectrogramProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  return visit_real(floating_type(false, is_double(inputs[0].dtype)), [&]<class T>(T) -> Step {
    std::vector<T> weights(framing_.length);
    for (Index i = 0; i < framing_.length; ++i)
      weights[i] = static_cast<T>(window_weight(framing_.window, i, framing_.length));
    if constexpr (kWithCuda) {
      if (variant.backend == Backend::kKernel) return prepare_fused(workspace.constants(weights), workspace);
    }
    return prepare_staged(workspace.constants(weights), workspace);
  });
}

// The frames are cut out as rows, some at a time, for the reference of `fft`.
Check SpectrogramProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const Array& signal = *originals[0];
  const Index length = framing_.length;
  Pool memory(obtain_host_memory);
  const Workspace host{workers, nullptr, &memory};
  const auto rows_of = [&](const Array& from, Index rows, Index width, Index step, const auto& start_of) {
    Array copy = host.allocate({from.dtype(), {rows, width}});
    const Index size = size_of(from.dtype());
    workers.for_ranges(rows, grain_for(width), [&](Index begin, Index end) {
      for (Index i = begin * width; i < end * width; ++i)
        std::copy_n(from.data() + (start_of(i / width) + i % width * step) * size, size, copy.data() + i * size);
    });
    return copy;
  };
  Check worst;
  for (Index first = 0; first < columns(); first += columns_at_once()) {
    const Index count = std::min(columns_at_once(), columns() - first);
    const Array frames = rows_of(signal, count, length, channels_, [&](Index row) {
      return (first + row) / channels_ * framing_.hop * channels_ + (first + row) % channels_;
    });
    const Array spectra = rows_of(result, count, output->shape[0], columns(), [&](Index row) { return first + row; });
    const Array* const input = &frames;
    const Check check = FftProblem(frames.spec, {.axes = {1},
                                                 .lengths = {length},
                                                 .real = !is_complex(signal.dtype()),
                                                 .window = framing_.window,
                                                 .part = framing_.part})
                            .check({&input, 1}, spectra, workers);
    worst = {worse(worst.error, check.error), check.tolerance};
  }
  return worst;
}

Tile SpectrogramProblem::tile(const Box& box) const {
  Box source = Box::whole(inputs[0].shape);
  source.begin[time_axis_] = box.begin[1] * framing_.hop;
  source.extent[time_axis_] = (box.extent[1] - 1) * framing_.hop + framing_.length;
  return {std::make_unique<SpectrogramProblem>(Spec{inputs[0].dtype, source.extent}, time_axis_, framing_),
          {source},
          Shape()};
}

Declaration declare_spectrogram() {
  return {
      .name = "spectrogram",
      .summary =
          "Show how a signal's spectrum changes with time, as an array of frequencies x frames or as a labelled chart.",
      .inputs = {"A"},
      .variants = {{"fused", Backend::kKernel, "window, transform and magnitude in one pass", 0.5},
                   {"cufft", Backend::kLibrary, "frames cut out for cuFFT, of any length", 0.5, Library::kCufft},
                   {"stockham", Backend::kCpu, "frames cut out for the CPU's transform", 0.3}},
      .examples = {"spectrogram data/chirps.wav --length 256 --hop 16 -o chirps.png",
                   "spectrogram data/signal.csv --length 64 --part power -o power.csv"},
      .bench = {{1 << 14, 1 << 17, 1 << 20, 1 << 23}, {"normal --shape {n}"}},
      .hints = {.takes_rate = true},
      .make = make_operation<Spectrogram>,
  };
}

}  // namespace gpukit
