#include "lib/ops/deconvolve/deconvolve.hpp"

#include <numeric>

#include "lib/image/picture.hpp"
#include "lib/image/planes.hpp"

namespace gpukit {
namespace {

// Runs what reads a kernel, and has its refusals name --psf in place of convolve's option.
template <class Read>
auto as_psf(const Read& read) {
  try {
    return read();
  } catch (const Error& error) {
    constexpr std::string_view kOption = "--kernel";
    const std::string_view message = error.what();
    if (!message.starts_with(kOption)) throw;
    refuse("--psf{}", message.substr(kOption.size()));
  }
}

class Deconvolve final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .array("--psf", "K", text_,
               "The blur to undo, as convolve takes it: a file, weights, or gaussian:SIGMA. It is scaled to sum to 1.")
        .required = true;
    Option& iterations = options.count("--iterations", settings_.iterations, 1, 1000000,
                                       "Steps to take. More give a sharper result, and a noisier one.");
    iterations.required = true;
    iterations.default_value.clear();
    options.choice("--border", settings_.border, border_choices(),
                   "What lay past the edges when A was blurred; constant is 0.");
    options.flag("--accelerate", settings_.accelerate,
                 "Extrapolate each step, after Biggs and Andrews, so that far fewer are needed.");
    options.value("--axes", "LIST", axes_, parse_axes,
                  "Up to three axes for the PSF to run over, in place of the spatial ones.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (std::ranges::count(around.names, text_) > 0 || KernelSource::is_array(text_))
      return {std::move(words), {text_}};
    source_ = as_psf([&] { return KernelSource(text_, nullptr, false); });
    return {std::move(words)};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request);
    require_short_sides(request);
    const KernelSource source = request.option_arrays.empty() ? source_ : as_psf([&] {
      return KernelSource(text_, request.option_arrays[0].get(), false);
    });
    const std::vector<size_t> axes = blurred_axes(request, source);
    const Weights psf = psf_for(request, axes, source);
    const auto infer_part = [&](const Request& part) -> std::unique_ptr<Problem> {
      return std::make_unique<DeconvolveProblem>(faithful_sample_spec(part), psf, settings_);
    };
    auto problem =
        axes == all_axes(request.inputs[0].rank()) ? infer_part(request) : for_each_part(request, axes, infer_part);
    Metadata& meaning = problem->output->metadata = request.inputs[0].metadata;
    meaning.rounds_to.reset();
    meaning.widened = meaning.labels = false;
    meaning.location.clear();
    return problem;
  }

 private:
  [[nodiscard]] std::vector<size_t> blurred_axes(const Request& request, const KernelSource& source) const {
    const Spec& input = request.inputs[0];
    std::vector<size_t> axes = axes_.empty() ? spatial_axes(input) : find_axes(axes_, input, request.names[0]);
    // A flat PSF blurs each plane of a volume.
    if (axes_.empty() && axes.size() == 3 && source.rank() == 2) std::erase(axes, input.metadata.dims.find('Z'));
    if (axes.empty() || axes.size() > 3)
      refuse("{}, with {} to deconvolve, but it takes one to three. Name them with --axes or --dims.",
             request.describe_input(0), counted(axes.size(), "axis", "axes"));
    return axes;
  }

  [[nodiscard]] Weights psf_for(const Request& request, const std::vector<size_t>& axes,
                                const KernelSource& source) const {
    Weights psf = as_psf([&] { return source.weights(request.inputs[0], axes, std::nullopt); });
    if (psf.shape.size() != axes.size())
      refuse("{}, with {} to deconvolve, but --psf is {}. Name the axes with --axes or --dims.",
             request.describe_input(0), counted(axes.size(), "axis", "axes"), describe(psf.shape));
    if (const double least = std::ranges::min(psf.values); least < 0)
      refuse(
          "--psf {} has the weight {:.3g}, but a blur cannot have negative weights. Clip it first, as in: eval "
          "'maximum(x, 0)'",
          excerpt(text_), least);
    const double total = std::accumulate(psf.values.begin(), psf.values.end(), 0.0);
    if (total == 0) refuse("--psf {} is all zeros, but it needs a weight above 0.", excerpt(text_));
    for (double& weight : psf.values) weight /= total;
    return psf;
  }

  std::string text_;
  KernelSource source_;
  DeconvolveSettings settings_;
  std::vector<AxisName> axes_;
};

}  // namespace

Declaration declare_deconvolve() {
  return {
      .name = "deconvolve",
      .summary = "Undo a known blur by Richardson and Lucy's method. Negative values count as 0.",
      .inputs = {"A"},
      .variants = {{"cufft", Backend::kLibrary, "four real transforms a step, and fused passes", 0.8, Library::kCufft},
                   {"fft", Backend::kCpu, "the same on all threads", 0.3}},
      .examples = {"deconvolve data/scene.png --psf gaussian:1.5 --iterations 10 --accelerate -o sharp.png"},
      .bench = {{64, 256, 1024}, {"uniform --shape {n}x{n}"}, "--psf gaussian:2 --iterations 10"},
      .make = make_operation<Deconvolve>,
  };
}

}  // namespace gpukit
