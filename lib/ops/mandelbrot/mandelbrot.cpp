#include "lib/ops/mandelbrot/mandelbrot.hpp"

#include <algorithm>
#include <array>

#include "lib/core/config.hpp"
#include "lib/ops/catalogue.hpp"

namespace gpukit {
namespace {

using Palette = std::array<unsigned, View::kStops>;  // 0xRRGGBB, none of them black: that is the interior's

constexpr Palette kOcean{0x0a1240, 0x1f5fb8, 0x9fd8ee, 0xfff6dc, 0xf5a11c, 0x6b1e28};
constexpr Palette kFire{0x200608, 0x8c1410, 0xe85a0c, 0xffc93c, 0xfff8dc, 0x7a3a30};
constexpr Palette kGrey{0x202020, 0x686868, 0xb4b4b4, 0xffffff, 0xb4b4b4, 0x686868};

std::array<Index, 2> parse_size(const std::string& text) {
  const std::vector<Index> sides = parse_indices(text, "xX", 1);
  if (sides.size() != 2) refuse("'{}' is not a size such as 1920x1080", text);
  return {sides[0], sides[1]};
}

Complex<double> parse_point(const std::string& text) {
  const auto parts = split(text, ",");
  if (parts.size() != 2) refuse("'{}' is not a point such as -0.75,0.1", text);
  return {parse_real(parts[0]), parse_real(parts[1])};
}

double parse_zoom(const std::string& text) {
  const double zoom = to_real(trim(text)).value_or(0);
  if (std::isnan(zoom) || zoom < 1e-100) refuse("'{}' is not a positive number", text);
  return zoom;
}

class Mandelbrot final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--size", "WxH", size_, parse_size, "Pixels across and down. Default: 1920x1080.");
    options.value("--center", "RE,IM", centre_, parse_point, "The middle of the view. Default: -0.5,0.");
    options.value("--zoom", "Z", zoom_, parse_zoom, "The view is 4/Z high. Default: 1.");
    options.count("--iterations", iterations_, 1, UINT32_MAX,
                  "Steps before a point counts as inside. Default: 1000, and 1000 more for each tenfold zoom.");
    options.choice("--palette", palette_, {{"ocean", kOcean}, {"fire", kFire}, {"grey", kGrey}},
                   "A picture's colours.");
    options.count("--samples", samples_, 1, 16, "Average N x N points in each pixel of a picture. Default: 2.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const auto height = static_cast<double>(size_[1]);
    View view{.width = size_[0],
              .height = size_[1],
              .centre = centre_,
              .spacing = 4 / (zoom_ * height),
              .coloured = request.to_picture,
              .samples = request.to_picture ? static_cast<int>(samples_) : 1};
    // Orbits pass through values near 1 wherever the centre is, and pixels must be a few roundings apart there.
    const double finest = 0x1p-51 * std::max({1.0, std::abs(centre_.re), std::abs(centre_.im)});
    if (view.spacing < finest) {
      refuse(
          "at this zoom, neighbouring pixels are too close for double precision. The deepest for this view is about "
          "{:.1e}.",
          4 / (finest * height));
    }
    view.iterations =
        static_cast<std::uint32_t>(iterations_.value_or(std::lround(1000 * (1 + std::log10(std::max(zoom_, 1.0))))));
    for (size_t i = 0; i < palette_.size(); ++i) {
      const auto level = [&](unsigned shift) { return static_cast<float>(palette_.at(i) >> shift & 0xffU); };
      view.palette[i] = {level(16), level(8), level(0)};
    }
    return std::make_unique<MandelbrotProblem>(view);
  }

 private:
  std::array<Index, 2> size_{1920, 1080};
  Complex<double> centre_{-0.5, 0};
  double zoom_ = 1;
  std::optional<Index> iterations_;
  Palette palette_ = kOcean;
  Index samples_ = 2;
};

}  // namespace

MandelbrotProblem::MandelbrotProblem(const View& view) : view_(view) {
  output = view.coloured ? Spec{DType::kUint8, {view.height, view.width, 3}}
                         : Spec{DType::kUint32, {view.height, view.width}};
  output->metadata.picture = true;
  if (view.coloured) output->metadata.depth = DType::kUint8;
}

// The counts are not known in advance. Most points of a wide view escape at once; a close one averages far more.
Cost MandelbrotProblem::cost(const Variant& /*variant*/) const {
  const double share = view_.spacing * static_cast<double>(view_.height) > 1 ? 0.01 : 0.2;
  const double points =
      static_cast<double>(view_.width) * static_cast<double>(view_.height) * view_.samples * view_.samples;
  return {footprint(), points * (200 + 16 * share * view_.iterations)};
}

Step MandelbrotProblem::prepare(const Variant& variant, const Workspace& /*workspace*/) const {
  if constexpr (kWithCuda) {
    if (variant.on_gpu()) {
      return [this](const Run& run) {
        // Bands of bounded work let a long render be interrupted.
        constexpr double kStepsPerLaunch = 2e11;
        const double row_steps = static_cast<double>(view_.width) * view_.samples * view_.samples * view_.iterations;
        const auto band = static_cast<Index>(std::max(16.0, kStepsPerLaunch / row_steps));
        for (Index row = 0; row < view_.height; row += band) {
          if (row > 0) run.workspace.stream->synchronize();
          run.workspace.workers.check_cancelled();
          launch_mandelbrot(view_, row, std::min(band, view_.height - row), run.output.data(), run.stream());
        }
      };
    }
  }
  return [this](const Run& run) { render_on_cpu(view_, run.output.data(), run.workspace.workers); };
}

Declaration declare_mandelbrot() {
  return {
      .name = "mandelbrot",
      .summary = "Render the Mandelbrot set: colours to a picture, escape counts to an array.",
      .variants = {{"fused", Backend::kKernel, "iteration and colouring in one pass, a pixel a thread", 0.3},
                   {"vectorised", Backend::kCpu, "16 points at once in vector registers, on all threads", 0.3}},
      .examples = {"mandelbrot --size 640x480 --zoom 1.5 -o set.png",
                   "mandelbrot --size 640x480 --center=-0.7453,0.1127 --zoom 600 -o valley.png"},
      .sample = {{64, 256, 1024, 2048}, {}, "--size {n}x{n} --center=-0.745,0.11 --zoom 100 --iterations 500"},
      .make = make_operation<Mandelbrot>,
  };
}

}  // namespace gpukit
