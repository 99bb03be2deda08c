#include "lib/ops/convolve/convolve.hpp"

#include <algorithm>

#include "lib/core/config.hpp"
#include "lib/core/picture.hpp"
#include "lib/core/smooth_length.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

enum class Mode : std::uint8_t { kSame, kFull, kValid };

bool is_separable(const Variant& variant) { return variant.name == "separable" || variant.name == "two-pass"; }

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
  }

  void resolve(const Loader& load) override {
    if (fill_.size() > 1) refuse("--fill takes one value.");
    if (!fill_.empty() && border_.value_or(Border::kConstant) != Border::kConstant)
      refuse("--fill needs --border constant.");
    kernel_ = KernelSource(text_, load, normalise_);
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_picture(request, 1);
    const Spec& input = request.inputs[0];
    const bool signal = input.rank() == 1;
    const Weights& kernel = signal ? kernel_.for_signal() : kernel_.for_picture();
    if (kernel.shape.size() > input.rank()) {
      refuse("{} is a signal of {} values, but the kernel is {}.", request.names[0], input.shape[0],
             describe(kernel.shape));
    }
    const bool double_precision = input.dtype == DType::kFloat64 || request.wants_double();
    const Spec samples = sample_spec(input, double_precision);
    Stencil s = stencil_over(samples);
    s.rows = signal ? 1 : kernel.shape[0];
    s.columns = std::ssize(kernel.values) / s.rows;
    s.border = border_.value_or(mode_ == Mode::kSame && fill_.empty() ? Border::kReflect : Border::kConstant);
    s.fill = fill_.empty() ? 0 : fill_[0];
    if (mode_ == Mode::kValid && (s.rows > s.height || s.columns > s.width) &&
        (s.rows < s.height || s.columns < s.width)) {
      refuse("{} and the kernel is {}, but for --mode valid one must fit inside the other.", request.describe_input(0),
             describe(kernel.shape));
    }
    // Where the kernel is the larger, the whole overlaps are those of the input, and what lies past it must not count.
    if (mode_ == Mode::kValid) {
      s.border = Border::kConstant;
      s.fill = 0;
    }
    place(s.height, s.rows, s.out_height, s.top);
    place(s.width, s.columns, s.out_width, s.left);

    Filter filter{kernel.values};
    if (!correlate_) std::ranges::reverse(filter.weights);
    filter.factors = separate(filter.weights, s.rows, s.columns, double_precision ? 0x1p-50 : 0x1p-22);
    auto problem = std::make_unique<ConvolveProblem>(samples, s, std::make_shared<Filter>(std::move(filter)));
    problem->output->metadata = input.metadata;
    problem->output->metadata.rounds_to.reset();
    return problem;
  }

 private:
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
};

}  // namespace

ConvolveProblem::ConvolveProblem(const Spec& samples, const Stencil& stencil, std::shared_ptr<const Filter> filter)
    : stencil_(stencil), filter_(std::move(filter)) {
  inputs = {samples};
  output = {filtered_type(samples.dtype), {stencil.out_height, stencil.out_width, stencil.channels}};
  if (samples.rank() == 1) output->shape[0] = stencil.out_width;
  output->shape.resize(samples.rank());
}

std::string ConvolveProblem::refusal(const Variant& variant) const {
  return is_separable(variant) && !filter_->factors ? "the kernel is not the product of a column and a row" : "";
}

Cost ConvolveProblem::cost(const Variant& variant) const {
  const Stencil& s = stencil_;
  const Index size = size_of(output->dtype);
  const auto outputs = static_cast<double>(output->stored());
  if (variant.library == Library::kCufft) {
    const Index padded = smooth_length(s.out_height + s.rows - 1) * (smooth_length(s.out_width + s.columns - 1) + 2) *
                         (s.channels + 1) * size;
    return {.bytes = 20 * static_cast<double>(padded), .launches = 10, .scratch = 4 * padded};
  }
  if (!is_separable(variant)) return {footprint(), 2 * outputs * static_cast<double>(s.rows * s.columns)};
  const Index between = variant.on_gpu() ? s.height * s.out_pitch() * size : 0;
  return {footprint() + 2 * static_cast<double>(between), 2 * outputs * static_cast<double>(s.rows + s.columns), 2,
          between};
}

Step ConvolveProblem::prepare(const Variant& variant, const Workspace& workspace) const {
  if constexpr (kWithCuda) {
    if (variant.on_gpu()) return prepare_gpu_convolution(stencil_, *filter_, variant, workspace);
  }
  return prepare_cpu_convolution(stencil_, *filter_, is_separable(variant));
}

Piece ConvolveProblem::piece(const Box& box) const {
  const Band band = band_of(stencil_, inputs[0].shape, box);
  return {std::make_unique<ConvolveProblem>(Spec{inputs[0].dtype, band.input.extent}, band.stencil, filter_),
          {band.input}};
}

Declaration declare_convolve() {
  return {
      .name = "convolve",
      .summary = "Filter a picture or a signal with a kernel, as scipy.ndimage.convolve does.",
      .inputs = {"A"},
      .variants = {{"tiled", Backend::kKernel, "direct sums, from registers or shared memory", 0.5},
                   {"separable", Backend::kKernel, "a pass along the rows and one down the columns", 0.5},
                   {"cufft", Backend::kLibrary, "a product of spectra, for large kernels and finite values", 0.8,
                    Library::kCufft},
                   {"direct", Backend::kCpu, "direct sums, vectorised, on all threads", 0.4},
                   {"two-pass", Backend::kCpu, "the same for a separable kernel", 0.4}},
      .examples = {"convolve data/scene.png --kernel gaussian:3 -o blurred.png",
                   "convolve data/scene.png --kernel \"1,2,1;2,4,2;1,2,1\" --normalize -o soft.jpg"},
      .sample = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--kernel gaussian:1"},
      .make = make_operation<Convolve>,
  };
}

}  // namespace gpukit
