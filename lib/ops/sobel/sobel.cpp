#include "lib/ops/sobel/sobel.hpp"

#include <numbers>
#include <utility>

#include "lib/core/config.hpp"
#include "lib/core/derive.hpp"
#include "lib/image/light.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/planes.hpp"
#include "lib/image/wide_integers.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

using Smoothing = std::pair<double, double>;  // side and middle

class Sobel final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--part", part_,
                   {{"magnitude", GradientPart::kMagnitude},
                    {"x", GradientPart::kX},
                    {"y", GradientPart::kY},
                    {"direction", GradientPart::kDirection}},
                   "Which part of the gradient to give. x runs along the rows; direction is atan2(y, x) in radians.");
    options.choice("--operator", smoothing_, {{"sobel", {1, 2}}, {"scharr", {3, 10}}, {"prewitt", {1, 1}}},
                   "The smoothing across the derivative.");
    options.choice("--border", border_, border_choices(), "What lies past the edges, by SciPy's names.");
    options.flag("--per-channel", per_channel_, "Keep the channels apart, instead of reducing colour to luma.");
    declare_linear(options, linear_);
    options.value("--threshold", "V", threshold_, parse_real, "Give a mask that is true where the result exceeds V.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return for_each_plane(request, [this](const Request& plane) { return infer_plane(plane); });
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> infer_plane(const Request& request) const {
    require_picture(request);
    const Spec& input = request.inputs[0];
    const Spec samples = faithful_sample_spec(request);
    const bool luma = input.rank() == 3 && !per_channel_;
    if (luma && input.shape[2] > 4)
      refuse("{}, which has too many channels to be a colour picture. Use --per-channel.", request.describe_input(0));
    const Gradient wanted{.stencil = {.border = border_},
                          .side = smoothing_.first,
                          .middle = smoothing_.second,
                          .part = part_,
                          .mask = threshold_.has_value(),
                          .threshold = threshold_.value_or(0)};
    const auto make = [wanted, luma](const Spec& values, std::optional<DType> rounded_to) {
      Gradient gradient = wanted;
      Stencil& s = gradient.stencil = stencil_over(values);
      s.rows = s.columns = 3;
      s.top = s.left = -1;
      s.border = wanted.stencil.border;
      if (luma) gradient.luma_channels = std::exchange(s.channels, 1);
      return std::make_unique<SobelProblem>(values, gradient, rounded_to);
    };
    Light light = light_of(request, linear_);
    light.comes_back = false;
    auto problem =
        in_light(light, samples, part_ == GradientPart::kDirection ? std::nullopt : request.wanted.rounded_to, make);
    Metadata& metadata = problem->output->metadata;
    if (input.metadata.picture()) metadata.dims = picture_dims(problem->output->rank());
    metadata.bands = true;
    IndexMap map = IndexMap::identity(input.shape);
    map.axes.resize(problem->output->rank());
    metadata.geometry = derive_geometry(input, map);
    if (!wanted.mask) {
      if (!luma || input.shape[2] < 3) metadata.colours = input.metadata.colours;
      metadata.levels = input.metadata.levels;
      metadata.no_data = input.metadata.no_data;
      metadata.centred = part_ != GradientPart::kMagnitude;
      metadata.amplitude = part_ == GradientPart::kDirection ? std::numbers::pi : 0;
    }
    return with_exact_integers(request, std::move(problem));
  }

  GradientPart part_ = GradientPart::kMagnitude;
  Smoothing smoothing_{1, 2};
  Border border_ = Border::kReflect;
  bool per_channel_ = false;
  bool linear_ = false;
  std::optional<double> threshold_;
};

}  // namespace

SobelProblem::SobelProblem(const Spec& samples, const Gradient& gradient, std::optional<DType> rounded_to)
    : gradient_(gradient) {
  inputs = {samples};
  output = {gradient.mask ? DType::kBool : rounded_to.value_or(filtered_type(samples.dtype)), samples.shape};
  output->shape[0] = gradient.stencil.out_height;
  if (gradient.luma_channels > 0) output->shape.pop_back();
}

Cost SobelProblem::cost(const Variant& /*variant*/) const {
  return {footprint(), (gradient_.part == GradientPart::kDirection ? 300 : 30) * static_cast<double>(output->stored())};
}

Step SobelProblem::prepare(const Variant& variant, const Workspace& /*workspace*/) const {
  if constexpr (kWithCuda) {
    if (variant.on_gpu()) {
      return [this](const Run& run) { launch_gradient(gradient_, run.input().data(), run.target(), run.stream()); };
    }
  }
  return
      [this](const Run& run) { gradient_on_cpu(gradient_, run.input().data(), run.target(), run.workspace.workers); };
}

Tile SobelProblem::tile(const Box& box) const {
  const StencilTile band = tile_of(gradient_.stencil, inputs[0].shape, box);
  Gradient part = gradient_;
  part.stencil = band.stencil;
  return {std::make_unique<SobelProblem>(Spec{inputs[0].dtype, band.input.extent}, part, output->dtype), {band.input}};
}

Declaration declare_sobel() {
  return {
      .name = "sobel",
      .summary = "Find a picture's edges by its gradient, which is not scaled, as in scipy.ndimage.sobel.",
      .inputs = {"A"},
      .variants = {{"fused", Backend::kKernel, "luma, derivatives and magnitude in one pass", 0.8},
                   {"vectorised", Backend::kCpu, "the same, row by row, on all threads", 0.6}},
      .examples = {"sobel data/scene.png -o edges.png",
                   "convolve data/scene.png --kernel gaussian:1 then sobel --threshold 60 -o mask.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}},
      .make = make_operation<Sobel>,
  };
}

}  // namespace gpukit
