#include "lib/ops/fft/fft.hpp"

#include <algorithm>
#include <numeric>

#include "kernels/fft/rows.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

class Fft final : public Operation {
 public:
  void declare(Options& options) override {
    options.flag("--inverse", given_.inverse, "Transform back.");
    options.flag("--real", given_.real,
                 "Keep half the spectrum of real input (rfft); with --inverse, take such a half (irfft).");
    options.add("--axes", "LIST|all",
                "The axes to transform. Default: all axes of a vector or a matrix, the spatial axes of a picture or a "
                "volume, and time for sound.",
                [this](const std::string& text) {
                  all_axes_ = text == "all";
                  if (!all_axes_) axes_ = parse_axes(text);
                });
    options.value(
        "--n", "LIST", given_.lengths, [](const std::string& text) { return parse_indices(text, ",x", 1); },
        "The transform's length along each axis; the input is cut or padded with zeros.");
    options.choice("--norm", given_.norm,
                   {{"backward", FftNorm::kBackward}, {"ortho", FftNorm::kOrtho}, {"forward", FftNorm::kForward}},
                   "Which direction is scaled by 1/N; ortho shares it.");
    options.flag("--shift", given_.shift,
                 "Put frequency zero in the middle; with --inverse, undo that first. A halved axis is left alone.");
    options.choice("--window", given_.window, window_choices(),
                   "Multiply the input by this periodic window along each axis.");
    options.choice("--part", part_, part_choices(),
                   "What to keep of each value. Default: complex. A picture gets the centred spectrum in db, or the "
                   "real part of an inverse.");
  }

  void resolve(const Loader& /*load*/) override {
    if (given_.inverse && given_.window != FftWindow::kNone) refuse("--window applies to a forward transform only.");
    if (given_.inverse && given_.real && part_.value_or(FftPart::kReal) != FftPart::kReal) {
      refuse("--inverse --real gives real values, so --part does not apply.");
    }
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    if (input.rank() == 0 || input.rank() > kMaxRank || element_count(input.shape) == 0) {
      refuse("{}, but a transform needs 1 to {} axes, none of them empty.", request.describe_input(0), kMaxRank);
    }
    if (given_.real && !given_.inverse && is_complex(input.dtype)) {
      refuse("{} holds complex numbers, but --real takes real ones. Did you mean --inverse too?", request.names[0]);
    }
    if (request.wanted.to_picture && !part_ && input.metadata.sample_rate > 0)
      refuse(
          "{} is sound, whose spectrum is a line and not a picture. Use psd or spectrogram, or write a .csv file with "
          "--part db.",
          request.names[0]);
    FftSettings settings = given_;
    settings.axes = choose_axes(request);
    const std::string note = choose_lengths(request, settings);
    // NumPy transforms integers in double precision.
    settings.double_precision = is_double(input.dtype) || request.wants_double() ||
                                (!is_floating(input.dtype) && !(request.dtype && is_floating(*request.dtype)));
    settings.part = part_.value_or(FftPart::kComplex);
    if (settings.inverse && (settings.real || (request.wanted.to_picture && !part_))) {
      settings.part = FftPart::kReal;
    } else if (request.wanted.to_picture && !part_) {
      settings.part = FftPart::kDecibels;
      settings.shift = true;
    }
    auto problem = std::make_unique<FftProblem>(input, settings);
    problem->note = note;
    problem->output->metadata.noise_is_black = request.wanted.to_picture && !part_ && !settings.inverse;
    return problem;
  }

 private:
  [[nodiscard]] std::vector<size_t> choose_axes(const Request& request) const {
    if (!axes_.empty()) return find_axes(axes_, request.inputs[0], request.names[0]);
    const Spec& input = request.inputs[0];
    std::vector<size_t> axes(input.rank());
    std::iota(axes.begin(), axes.end(), 0);
    if (all_axes_) return axes;
    const std::string& dims = input.metadata.dims;
    if (dims.find(kUnnamedAxis) == std::string::npos && dims.find_first_of("ZYX") != std::string::npos)
      return spatial_axes(input);
    if (input.metadata.sample_rate > 0) return {0};
    if (input.rank() > 2)
      refuse("{}. Say which axes to transform: --axes 0,1 or --axes all.", request.describe_input(0));
    if (input.rank() == 2 && input.shape[0] > 64 && input.shape[1] >= 2 && input.shape[1] <= 8) {
      refuse("{}, which may be a table of signals. Use --axes 0 to transform each column, or --axes all.",
             request.describe_input(0));
    }
    return axes;
  }

  // Returns a note if a length had to be guessed.
  static std::string choose_lengths(const Request& request, FftSettings& settings) {
    const Spec& input = request.inputs[0];
    if (!settings.lengths.empty()) {
      if (settings.lengths.size() == settings.axes.size()) return {};
      refuse("--n gives {} for {}. Give one for each, or choose axes with --axes.",
             counted(settings.lengths.size(), "length"), counted(settings.axes.size(), "axis", "axes"));
    }
    for (const size_t axis : settings.axes) settings.lengths.push_back(input.shape[axis]);
    if (!settings.inverse || !settings.real) return {};
    Index& length = settings.lengths.back();
    if (input.metadata.spectrum.real_length > 0 && input.metadata.spectrum.real_length / 2 + 1 == length) {
      length = input.metadata.spectrum.real_length;
      return {};
    }
    length = 2 * (length - 1);
    if (length == 0) refuse("{}, so the length of the result is unknown. Give it with --n.", request.describe_input(0));
    return fmt::format("taking the real length to be {}. If it was {}, say so with --n.", length, length + 1);
  }

  FftSettings given_;
  std::vector<AxisName> axes_;
  bool all_axes_ = false;
  std::optional<FftPart> part_;
};

}  // namespace

FftProblem::FftProblem(const Spec& input, FftSettings settings) : settings_(std::move(settings)), padded_(input.shape) {
  const FftSettings& s = settings_;
  for (size_t i = 0; i < s.axes.size(); ++i) padded_[s.axes[i]] = s.lengths[i];
  inputs = {{floating_type(is_complex(input.dtype), s.double_precision), input.shape}};
  output = {floating_type(s.part == FftPart::kComplex, s.double_precision), padded_};
  output->metadata.dims = input.metadata.dims;
  output->metadata.bands = true;  // the spectrum of alpha is not an opacity
  output->metadata.sample_rate = input.metadata.sample_rate;
  if (s.real && !s.inverse) {
    output->shape[s.axes.back()] = s.lengths.back() / 2 + 1;
    output->metadata.spectrum.real_length = s.lengths.back();
    output->metadata.spectrum.real_axis = s.axes.back();
  }
  for (const size_t axis : s.axes) {
    if (s.shift && !s.inverse && !(s.real && axis == s.axes.back()))
      output->metadata.spectrum.shifted_axes |= std::uint64_t{1} << axis;
  }
}

std::string FftProblem::refusal(const Variant& variant) const {
  const bool fits = variant.backend != Backend::kKernel || std::ranges::all_of(settings_.lengths, is_row_length);
  return fits ? "" : fmt::format("gpukit's own kernel takes lengths that are powers of two up to {}", kLongestRow);
}

Cost FftProblem::cost(const Variant& variant) const {
  const Index count = element_count(padded_);
  const Index work = count * size_of(floating_type(true, settings_.double_precision));
  auto passes = static_cast<double>(settings_.axes.size());
  if (variant.backend == Backend::kKernel) {  // it transposes other axes than the last, and has no form for real input
    for (const size_t axis : settings_.axes) passes += axis + 1 < padded_.size() ? 2 : 0;
    passes += settings_.real ? 2 : 0;
  }
  const double depth = std::log2(static_cast<double>(element_count(settings_.lengths)));
  // The scratch is the padded array, and what cuFFT usually asks for.
  return {footprint() + 2 * passes * static_cast<double>(work), 5 * static_cast<double>(count) * depth, passes + 2,
          (variant.on_gpu() ? 2 : 1) * work, true};
}

std::vector<size_t> FftProblem::tile_axes() const {
  std::vector<size_t> axes;
  for (size_t axis = 0; axis < padded_.size(); ++axis) {
    if (std::ranges::count(settings_.axes, axis) == 0) axes.push_back(axis);
  }
  return axes;
}

Tile FftProblem::tile(const Box& box) const {
  Box source = box;
  for (const size_t axis : settings_.axes) source.extent[axis] = inputs[0].shape[axis];
  return {std::make_unique<FftProblem>(Spec{inputs[0].dtype, source.extent}, settings_), {source}, Shape()};
}

Declaration declare_fft() {
  return {
      .name = "fft",
      .summary = "Take the Fourier transform, of any length and along any axes, as numpy.fft does.",
      .inputs = {"A"},
      .variants = {{"rows", Backend::kKernel, "powers of two up to 4096, in registers and shared memory", 0.79},
                   {"cufft", Backend::kLibrary, "cuFFT", 0.8, Library::kCufft},
                   {"stockham", Backend::kCpu, "several lines at once in vector registers, on all threads", 0.5}},
      .examples = {"fft data/signal.csv --real --window hann --part magnitude -o spectrum.csv",
                   "fft data/scene.png -o spectrum.png"},
      .bench = {{64, 256, 1024, 4096}, {"normal --shape {n}x{n} --dtype complex64"}},
      .make = make_operation<Fft>,
  };
}

}  // namespace gpukit
