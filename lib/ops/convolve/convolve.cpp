#include "lib/ops/convolve/convolve.hpp"

#include <algorithm>
#include <numeric>

#include "lib/ops/catalogue.hpp"
#include "lib/ops/convolve/weights.hpp"
#include "lib/signal/light.hpp"
#include "lib/signal/picture.hpp"

namespace gpukit {
namespace {

enum class Mode : std::uint8_t { kSame, kFull, kValid };

Summing summing_of(const Variant& variant) {
  if (variant.name == "separable" || variant.name == "two-pass") return Summing::kSeparable;
  return variant.name == "cufft" || variant.name == "fft" ? Summing::kSpectral : Summing::kDirect;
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
        .text("--kernel", "K", text_,
              "A file, weights such as \"1,2,1;2,4,2;1,2,1\", gaussian:SIGMA, box:N, sharpen, laplacian or "
              "unsharp:SIGMA.")
        .required = true;
    options.choice("--border", border_, border_choices(),
                   "What lies past the edges, by SciPy's names. Default: reflect; constant with --mode full.");
    options.value("--fill", "V", fill_, parse_reals, "The value past the edges under --border constant. Default: 0.");
    options.choice("--mode", mode_, {{"same", Mode::kSame}, {"full", Mode::kFull}, {"valid", Mode::kValid}},
                   "The result's size: the input's, every overlap, or whole overlaps only.");
    options.flag("--correlate", correlate_, "Do not flip the kernel.");
    options.flag("--normalize", normalise_, "Scale the weights to sum to 1.");
    options.value(
        "--axes", "LIST", axes_, [](const std::string& text) { return parse_indices(text, ",", INT32_MIN); },
        "The neighbouring axes that the kernel runs over, such as 0,1,2 for a volume. Default: the first ones.");
    declare_linear(options, linear_);
  }

  void resolve(const Loader& load) override {
    if (fill_.size() > 1) refuse("--fill takes one value.");
    if (!fill_.empty() && border_.value_or(Border::kConstant) != Border::kConstant)
      refuse("--fill needs --border constant.");
    kernel_ = KernelSource(text_, load, normalise_);
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request);
    const Spec& input = request.inputs[0];
    const bool double_precision = input.dtype == DType::kFloat64 || request.wants_double();
    Weights kernel = place_kernel(request);
    Correlation c = correlation_for(request, kernel.shape);
    if (!correlate_) std::ranges::reverse(kernel.values);
    auto factors = separate(kernel.values, c.taps, double_precision ? 0x1p-49 : 0x1p-22);
    const auto filter = std::make_shared<Filter>(Filter{std::move(kernel.values), std::move(factors)});

    Light light = light_of(request, linear_);
    light.gain = gain_of(filter->weights);
    light.alpha &= c.taps.back() == 1;
    if (light.alpha && c.fill != 0 && c.fill != light.white)
      refuse("{} has alpha, so --fill is 0 for transparent or {} for white.", request.names[0], light.white);
    c.fill = light.decode(c.fill);
    const auto make = [c, filter](const Spec& samples, std::optional<DType> rounded_to) {
      Correlation typed = c;
      typed.sample = samples.dtype;
      return std::make_unique<ConvolveProblem>(typed, filter, rounded_to);
    };
    auto problem = in_light(light, sample_spec(input, double_precision), request.rounded_to, make,
                            filter->factors                ? "two-pass"
                            : filter->weights.size() > 400 ? "fft"
                                                           : "direct");
    Metadata& metadata = problem->output->metadata = input.metadata;
    metadata.rounds_to.reset();
    metadata.alpha = light.alpha;
    return problem;
  }

 private:
  // The kernel, with an extent for each of the input's axes.
  [[nodiscard]] Weights place_kernel(const Request& request) const {
    const Spec& input = request.inputs[0];
    const std::vector<size_t> axes = request.resolve_axes(axes_);
    const bool signal = input.rank() == 1 || input.metadata.sample_rate > 0;
    Weights kernel = kernel_.weights(!axes.empty() ? std::min<size_t>(axes.size(), 3) : signal ? 1 : 2);
    const size_t rank = kernel.shape.size();
    if (axes.empty() && input.metadata.stack && rank < 3)
      refuse("{} is a stack. Add --axes 1,2 to filter each page, or --axes 0,1,2 for the volume.", request.names[0]);
    const size_t first = axes.empty() ? 0 : axes[0];
    if (!axes.empty() && (!std::ranges::is_sorted(axes) || axes.back() - first + 1 != axes.size() ||
                          (axes.size() > 2 && axes.back() != 2)))
      refuse("--axes takes one axis, two neighbours in order, or 0,1,2.");
    if (first + rank > input.rank() || (!axes.empty() && rank != axes.size())) {
      refuse("{}, but the kernel is {}{}.", request.describe_input(0), describe(kernel.shape),
             axes.empty() ? "" : fmt::format(" and --axes names {}", axes.size()));
    }
    kernel.shape.insert(kernel.shape.begin(), first, 1);
    kernel.shape.resize(input.rank(), 1);
    return kernel;
  }

  [[nodiscard]] Correlation correlation_for(const Request& request, const Shape& taps) const {
    const Shape& shape = request.inputs[0].shape;
    Correlation c{
        .shape = shape,
        .out_shape = shape,
        .taps = taps,
        .offsets = Shape(shape.size()),
        .border = border_.value_or(mode_ == Mode::kSame && fill_.empty() ? Border::kReflect : Border::kConstant),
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
  std::vector<Index> axes_;
};

}  // namespace

ConvolveProblem::ConvolveProblem(Correlation correlation, std::shared_ptr<const Filter> filter,
                                 std::optional<DType> rounded_to)
    : correlation_(std::move(correlation)), filter_(std::move(filter)) {
  inputs = {{correlation_.sample, correlation_.shape}};
  output = {rounded_to.value_or(filtered_type(correlation_.sample)), correlation_.out_shape};
}

std::string ConvolveProblem::refusal(const Variant& variant) const {
  return summing_of(variant) == Summing::kSeparable && !filter_->factors
             ? "the kernel is not the product of a line along each axis"
             : "";
}

Cost ConvolveProblem::cost(const Variant& variant) const {
  return correlation_cost(correlation_, summing_of(variant), variant.on_gpu());
}

Step ConvolveProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  return [filtering = plan_correlation(correlation_, *filter_, summing_of(variant), workspace)](const Run& run) {
    filtering(run.input().data(), run.target(), run.workspace);
  };
}

Piece ConvolveProblem::piece(const Box& box) const {
  Correlation part = correlation_;
  Box read = Box::whole(part.shape);
  std::tie(read.begin[0], read.extent[0]) =
      stretch_read(box.begin[0], box.extent[0], part.taps[0] > 1 ? part.taps[0] : 0, part.shape[0], part.border);
  part.shape = read.extent;
  part.out_shape = box.extent;
  part.offsets[0] += box.begin[0] - read.begin[0];
  return {std::make_unique<ConvolveProblem>(part, filter_, output->dtype), {read}};
}

Declaration declare_convolve() {
  return {
      .name = "convolve",
      .summary = "Filter a picture, a signal or a volume with a kernel, as scipy.ndimage.convolve does.",
      .inputs = {"A"},
      .variants = {{"tiled", Backend::kKernel, "direct sums, from registers or shared memory", 0.7},
                   {"separable", Backend::kKernel, "a pass along each axis", 0.7},
                   {"cufft", Backend::kLibrary, "products of the spectra of tiles, for large kernels", 0.8,
                    Library::kCufft},
                   {"direct", Backend::kCpu, "direct sums, vectorised, on all threads", 0.4},
                   {"two-pass", Backend::kCpu, "the same for a separable kernel", 0.4},
                   {"fft", Backend::kCpu, "products of the spectra of tiles", 0.3}},
      .examples = {"convolve data/scene.png --kernel gaussian:3 -o blurred.png",
                   "convolve data/scene.png --kernel \"1,2,1;2,4,2;1,2,1\" --normalize -o soft.jpg"},
      .sample = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--kernel gaussian:1"},
      .keeps_looks = true,
      .make = make_operation<Convolve>,
  };
}

}  // namespace gpukit
