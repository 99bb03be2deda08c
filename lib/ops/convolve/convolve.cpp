#include "lib/ops/convolve/convolve.hpp"

#include <algorithm>
#include <numeric>

#include "lib/core/derive.hpp"
#include "lib/image/light.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/planes.hpp"
#include "lib/image/wide_integers.hpp"
#include "lib/model/operation.hpp"
#include "lib/ops/convolve/complex.hpp"
#include "lib/ops/convolve/dynamic_range.hpp"
#include "lib/ops/convolve/segments.hpp"
#include "lib/ops/convolve/weights.hpp"
#include "lib/primitives/signal.hpp"

namespace gpukit {
namespace {

enum class Mode : std::uint8_t { kSame, kFull, kValid };

Summing summing_of(const Variant& variant) { return static_cast<Summing>(variant.method); }

bool is_in_segments(const Variant& variant) {
  return variant.backend == Backend::kKernel && variant.is(Summing::kSpectral);
}

// Runs a filter on the CPU, for the checks of the problems that are built round it.
Variant host_variant_for(const Filter& filter) {
  const bool is_line = filter.factors && std::ranges::any_of(*filter.factors, [&](const auto& line) {
                         return line.size() == filter.weights.size();
                       });
  return Variant{"", Backend::kCpu}.by(filter.factors && !is_line    ? Summing::kSeparable
                                       : filter.weights.size() > 400 ? Summing::kSpectral
                                                                     : Summing::kDirect);
}

// `weights` are in correlation order.
std::shared_ptr<const Filter> filter_of(std::vector<double> weights, const Correlation& c) {
  auto factors = separate(weights, c.taps, c.sample == DType::kFloat64 ? 0x1p-49 : 0x1p-22);
  return std::make_shared<Filter>(Filter{std::move(weights), std::move(factors)});
}

// The sum of the weights; exactly 0 where they cancel.
double gain_of(const std::vector<double>& weights) {
  double size = 0;
  for (const double weight : weights) size += std::abs(weight);
  const double sum = std::accumulate(weights.begin(), weights.end(), 0.0);
  return std::abs(sum) <= 1e-3 * size ? 0 : sum;
}

class Convolve final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .array("--kernel", "K", text_,
               "A file, weights such as \"1,2,1;2,4,2;1,2,1\", gaussian:SIGMA, box:N, sharpen, laplacian or "
               "unsharp:SIGMA. A size may be one for each axis, and may have a unit.")
        .required = true;
    options.choice("--border", border_, border_choices(),
                   "What lies past the edges, by SciPy's names. Default: reflect; constant with --mode full.");
    options.value("--fill", "V", fill_, parse_reals, "The value past the edges under --border constant. Default: 0.");
    options.choice("--mode", mode_, {{"same", Mode::kSame}, {"full", Mode::kFull}, {"valid", Mode::kValid}},
                   "The result's size. same is the input's size, full covers every overlap with the kernel, and valid "
                   "only the complete overlaps.");
    options.flag("--correlate", correlate_, "Do not flip the kernel.");
    options.flag("--normalize", normalise_, "Scale the weights to sum to 1.");
    options.value("--axes", "LIST", axes_, parse_axes,
                  "Up to three axes for the kernel to run over, such as 0,1,2 or Z,Y,X. Default: the spatial axes, or "
                  "time for a signal.");
    declare_linear(options, linear_);
  }

  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (std::ranges::count(around.names, text_) > 0 || KernelSource::is_array(text_))
      return {std::move(words), {text_}};
    kernel_ = KernelSource(text_, nullptr, normalise_);
    return {std::move(words)};
  }

  void resolve(const Loader& /*load*/) override {
    if (fill_.size() > 1) refuse("--fill takes one value.");
    if (!fill_.empty() && border_.value_or(Border::kConstant) != Border::kConstant)
      refuse("--fill needs --border constant.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    if (!is_complex(input.dtype) || input.rank() == 0 || input.stored() == 0) require_samples(request);
    const KernelSource source =
        request.option_arrays.empty() ? kernel_ : KernelSource(text_, request.option_arrays[0].get(), normalise_);
    std::vector<size_t> axes = axes_for(request, source);
    if (axes.size() > 3) refuse("--axes takes at most three axes.");
    if (axes.empty() ||
        (std::ranges::is_sorted(axes) && axes.back() - axes[0] + 1 == axes.size() && (axes.size() < 3 || axes[0] == 0)))
      return infer_over(request, axes, source);
    // The kernels take neighbouring axes, so others are gathered first. Channels at the end stay with their pixels.
    const std::vector<size_t> leading = all_axes(axes.size());
    if (input.metadata.dims.ends_with('C') && std::ranges::count(axes, input.rank() - 1) == 0)
      axes.push_back(input.rank() - 1);
    return for_each_part(request, axes, [&](const Request& part) { return infer_over(part, leading, source); });
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> infer_over(const Request& request, const std::vector<size_t>& axes,
                                                    const KernelSource& source) const {
    const Spec& input = request.inputs[0];
    Weights kernel = place_kernel(request, axes, source);
    Correlation c = correlation_for(request, kernel.shape);
    if (!correlate_) {
      std::ranges::reverse(kernel.values);
      std::ranges::reverse(kernel.imaginary_parts);
    }
    auto problem = is_complex(input.dtype) || !kernel.imaginary_parts.empty()
                       ? infer_complex(request, c, std::move(kernel))
                       : infer_real(request, c, std::move(kernel.values));
    Metadata& metadata = problem->output->metadata;
    if (input.rank() > 1 && c.out_shape[1] != input.shape[1]) metadata.columns.clear();
    if (c.out_shape[0] != input.shape[0]) metadata.row_names.reset();
    IndexMap map = IndexMap::identity(c.out_shape);
    for (size_t axis = 0; axis < input.rank(); ++axis)
      map.first[axis] = static_cast<double>(input.shape[axis] - c.out_shape[axis]) / 2;
    metadata.geometry = derive_geometry(input, map);
    return problem;
  }

  [[nodiscard]] std::unique_ptr<Problem> infer_real(const Request& request, Correlation c,
                                                    std::vector<double> weights) const {
    const Spec& input = request.inputs[0];
    const Spec samples = faithful_sample_spec(request);
    c.sample = samples.dtype;
    const auto filter = filter_of(std::move(weights), c);
    Light light = light_of(request, linear_);
    light.gain = gain_of(filter->weights);
    light.alpha &= c.taps.back() == 1;
    if (light.alpha && c.fill != 0 && c.fill != light.white)
      refuse("{} has alpha, so --fill is 0 for transparent or {} for white.", request.names[0], light.white);
    c.fill = light.decode(c.fill);
    const auto make = [c, filter](const Spec& values, std::optional<DType> rounded_to) {
      Correlation typed = c;
      typed.sample = values.dtype;
      return std::make_unique<ConvolveProblem>(typed, filter, rounded_to);
    };
    auto problem = in_light(light, samples, request.wanted.rounded_to, make, host_variant_for(*filter));
    Metadata& metadata = problem->output->metadata = input.metadata;
    metadata.rounds_to.reset();
    metadata.labels = false;
    metadata.alpha = light.alpha;
    metadata.bands |= input.metadata.alpha && !light.alpha;
    return with_exact_integers(request, std::move(problem));
  }

  // As in SciPy, a correlation takes the conjugates of the weights.
  [[nodiscard]] std::unique_ptr<Problem> infer_complex(const Request& request, Correlation c, Weights kernel) const {
    if (c.fill != 0 || linear_) refuse("--fill and --linear apply to real values, but these are complex.");
    c.sample = real_type_of(signal_spec(request).dtype);
    c.shape.push_back(2);
    c.out_shape.push_back(2);
    c.taps.push_back(1);
    c.offsets.push_back(0);
    for (double& weight : kernel.imaginary_parts) weight *= correlate_ ? -1 : 1;
    std::vector<std::unique_ptr<Problem>> parts;
    double magnitudes = 0;
    for (const std::vector<double>& weights : {kernel.values, kernel.imaginary_parts}) {
      for (const double weight : weights) magnitudes += std::abs(weight);
      if (!weights.empty()) parts.push_back(std::make_unique<ConvolveProblem>(c, filter_of(weights, c), std::nullopt));
    }
    auto problem = over_complex_parts(std::move(parts), host_variant_for({kernel.values}), magnitudes);
    problem->output->metadata = filtered_meaning(request.inputs[0].metadata, request.inputs[0].metadata.sample_rate);
    return problem;
  }

  [[nodiscard]] Border border() const {
    return border_.value_or(mode_ == Mode::kSame && fill_.empty() ? Border::kReflect : Border::kConstant);
  }

  // The axes that the kernel runs over. Empty means the first ones, as many as the kernel has.
  [[nodiscard]] std::vector<size_t> axes_for(const Request& request, const KernelSource& source) const {
    const Spec& input = request.inputs[0];
    const Metadata& meaning = input.metadata;
    if (!axes_.empty()) return find_axes(axes_, input, request.names[0]);
    if (meaning.sample_rate > 0) return {0};
    if (meaning.dims.empty() && source.rank() < 3) require_rows_first(request);
    if (meaning.dims.empty() || (meaning.picture() && !source.is_named())) return {};
    std::vector<size_t> axes = spatial_axes(input);
    if (meaning.dims == "?YX" && source.rank() == 3) return {};
    if (axes.empty() || meaning.dims.find(kUnnamedAxis) != std::string::npos) {
      const size_t y = axes.empty() ? 1 : meaning.dims.find('Y');
      refuse("{}, a stack. Add --axes {},{} to filter each page{}.", request.describe_input(0), y, y + 1,
             y == 1 ? ", or --dims ZYX if it is a volume" : "");
    }
    // A flat kernel runs over each plane of a volume.
    if (source.rank() == 2 && axes.size() == 3) std::erase(axes, meaning.dims.find('Z'));
    return axes;
  }

  // The kernel, with an extent for each of the input's axes.
  [[nodiscard]] Weights place_kernel(const Request& request, const std::vector<size_t>& axes,
                                     const KernelSource& source) const {
    const Spec& input = request.inputs[0];
    const size_t usual = std::min<size_t>(input.rank(), source.is_named() && source.rank() > 0 ? source.rank() : 2);
    Weights kernel = source.weights(input, axes.empty() ? all_axes(usual) : axes,
                                    mode_ == Mode::kSame ? std::optional(border()) : std::nullopt);
    const size_t rank = kernel.shape.size();
    const double rate = input.metadata.sample_rate;
    if (rate > 0 && source.sample_rate() > 0 && source.sample_rate() != rate) {
      refuse("{} has a sample rate of {} Hz, but the kernel has {} Hz. Resample one of them first.", request.names[0],
             rate, source.sample_rate());
    }
    if (rank > 1 && axes_.empty() && (rate > 0 || source.sample_rate() > 0)) {
      refuse(
          "the kernel is {}, which would mix the channels of {}. Filter one channel at a time. The first is: slice :,0",
          describe(kernel.shape), request.names[0]);
    }
    const size_t first = axes.empty() ? 0 : axes[0];
    if (first + rank > input.rank() || (!axes.empty() && rank != axes.size())) {
      refuse("{}, but the kernel is {}{}.", request.describe_input(0), describe(kernel.shape),
             axes.empty() ? ""
                          : fmt::format(" and {} {}", axes_.empty() ? "its spatial or time axes are" : "--axes names",
                                        axes.size()));
    }
    kernel.shape.insert(kernel.shape.begin(), first, 1);
    kernel.shape.resize(input.rank(), 1);
    return kernel;
  }

  [[nodiscard]] Correlation correlation_for(const Request& request, const Shape& taps) const {
    const Shape& shape = request.inputs[0].shape;
    Correlation c{.shape = shape,
                  .out_shape = shape,
                  .taps = taps,
                  .offsets = Shape(shape.size()),
                  .border = border(),
                  .fill = fill_.empty() ? 0 : fill_[0]};
    bool kernel_longer = false;
    bool input_longer = false;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      place(shape[axis], taps[axis], c.out_shape[axis], c.offsets[axis]);
      kernel_longer |= taps[axis] > shape[axis];
      input_longer |= taps[axis] < shape[axis] && (axis < 2 || taps[axis] > 1);
    }
    if (mode_ != Mode::kValid) return c;
    if (kernel_longer && input_longer) {
      refuse("{} and the kernel is {}, but for --mode valid one must fit inside the other.", request.describe_input(0),
             describe(taps));
    }
    // Where the kernel is the larger, the whole overlaps are those of the input, and what lies past it must not count.
    c.border = Border::kConstant;
    c.fill = 0;
    return c;
  }

  // The result's extent along one axis, and where its first element starts to read.
  void place(Index size, Index taps, Index& out_size, Index& offset) const {
    if (mode_ == Mode::kSame) {
      offset = correlate_ ? -(taps / 2) : -((taps - 1) / 2);
    } else if (mode_ == Mode::kFull) {
      out_size = size + taps - 1;
      offset = 1 - taps;
    } else {
      out_size = std::abs(size - taps) + 1;
      offset = std::min(size, taps) - taps;
    }
  }

  std::string text_;
  KernelSource kernel_;
  std::optional<Border> border_;
  std::vector<double> fill_;
  Mode mode_ = Mode::kSame;
  bool correlate_ = false;
  bool normalise_ = false;
  bool linear_ = false;
  std::vector<AxisName> axes_;
};

}  // namespace

ConvolveProblem::ConvolveProblem(Correlation correlation, std::shared_ptr<const Filter> filter,
                                 std::optional<DType> rounded_to)
    : correlation_(std::move(correlation)), filter_(std::move(filter)) {
  inputs = {{correlation_.sample, correlation_.shape}};
  output = {rounded_to.value_or(filtered_type(correlation_.sample)), correlation_.out_shape};
}

std::string ConvolveProblem::refusal(const Variant& variant) const {
  if (is_in_segments(variant)) return segments_refusal(correlation_.stencil(), output->dtype);
  return summing_of(variant) == Summing::kSeparable && !filter_->factors
             ? "the kernel is not the product of a line along each axis"
             : "";
}

Cost ConvolveProblem::cost(const Variant& variant) const {
  if (is_in_segments(variant)) return segments_cost(correlation_.stencil());
  return correlation_cost(correlation_, summing_of(variant), variant.on_gpu());
}

Step ConvolveProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  const Summing summing = summing_of(variant);
  return [filtering = is_in_segments(variant) ? plan_segments(correlation_.stencil(), filter_->weights, workspace)
                      : summing == Summing::kSpectral ? plan_guarded_spectral(correlation_, *filter_, workspace)
                                                      : plan_correlation(correlation_, *filter_, summing, workspace)](
             const Run& run) { filtering(run.input().data(), run.target(), run.workspace); };
}

Tile ConvolveProblem::tile(const Box& box) const {
  Correlation part = correlation_;
  Box read = Box::whole(part.shape);
  for (size_t axis = 0; axis < part.shape.size(); ++axis) {
    if (box.extent[axis] == part.out_shape[axis]) continue;
    std::tie(read.begin[axis], read.extent[axis]) = stretch_read(
        box.begin[axis], box.extent[axis], part.taps[axis] > 1 ? part.taps[axis] : 0, part.shape[axis], part.border);
    part.offsets[axis] += box.begin[axis] - read.begin[axis];
  }
  part.shape = read.extent;
  part.out_shape = box.extent;
  return {std::make_unique<ConvolveProblem>(part, filter_, output->dtype), {read}, part.offsets};
}

Declaration declare_convolve() {
  return {
      .name = "convolve",
      .summary = "Filter a picture, a signal or a volume with a kernel, as scipy.ndimage.convolve does.",
      .inputs = {"A"},
      .variants = {{"tiled", Backend::kKernel, "direct sums, from registers or shared memory", 0.7},
                   Variant{"separable", Backend::kKernel, "a pass along each axis", 0.7}.by(Summing::kSeparable),
                   Variant{"segments", Backend::kKernel, "a long kernel along a signal, by FFT within each block", 0.7}
                       .by(Summing::kSpectral),
                   Variant{"cufft", Backend::kLibrary, "products of the spectra of tiles, for large kernels", 0.8,
                           Library::kCufft}
                       .by(Summing::kSpectral),
                   {"direct", Backend::kCpu, "direct sums, vectorised, on all threads", 0.4},
                   Variant{"two-pass", Backend::kCpu, "the same for a separable kernel", 0.4}.by(Summing::kSeparable),
                   Variant{"fft", Backend::kCpu, "products of the spectra of tiles", 0.3}.by(Summing::kSpectral)},
      .examples = {"convolve data/scene.png --kernel gaussian:3 -o blurred.png",
                   "convolve data/scene.png --kernel \"1,2,1;2,4,2;1,2,1\" --normalize -o soft.jpg"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--kernel gaussian:1"},
      .keeps_looks = true,
      .make = make_operation<Convolve>,
  };
}

}  // namespace gpukit
