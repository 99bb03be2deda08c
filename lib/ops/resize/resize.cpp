#include "lib/ops/resize/resize.hpp"

#include <algorithm>

#include "lib/core/derive.hpp"
#include "lib/image/light.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/recolouring.hpp"
#include "lib/image/wide_integers.hpp"

namespace gpukit {
namespace {

// 0 for a side that is left out.
struct Size {
  Index width = 0;
  Index height = 0;
};

Size parse_size(const std::string& text) {
  const auto sides = split(text, "xX");
  if (sides.size() != 2 || (sides[0].empty() && sides[1].empty()))
    refuse("'{}' is not WxH, Wx or xH, such as 1920x1080", text);
  const auto side = [](std::string_view word) { return word.empty() ? 0 : parse_index(word, 1, kLongestSide); };
  return {side(sides[0]), side(sides[1])};
}

Size parse_both_sides(const std::string& text) {
  const Size size = parse_size(text);
  if (size.width == 0 || size.height == 0) refuse("'{}' is not WxH, such as 256x256", text);
  return size;
}

double parse_scale(const std::string& text) {
  const double scale = text.ends_with('%') ? parse_real(text.substr(0, text.size() - 1)) / 100 : parse_real(text);
  if (scale <= 0) refuse("{} is not above 0", text);
  return scale;
}

class Resize final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--size", "WxH", size_, parse_size,
                  "Exactly this size. With a side left out, as in 800x, the shape is kept.");
    options.value("--fit", "WxH", fit_, parse_size, "Shrink until it fits into this, keeping its shape.");
    options.value("--cover", "WxH", cover_, parse_both_sides, "Fill this, keeping its shape, and crop the middle.");
    options.value("--contain", "WxH", contain_, parse_both_sides, "As --fit, then centre and pad to this size.");
    options.value("--fill", "V[,V...]", fill_, parse_reals,
                  "The colour of the margins that --contain adds: one value, or one for each channel, in the "
                  "picture's own levels. Default: 0, which is black or transparent.");
    options.flag("--enlarge", enlarge_, "Let --fit and --contain enlarge a smaller picture too.");
    options.value("--scale", "F", scale_, parse_scale, "A factor for both sides, such as 0.5 or 200%.");
    options.choice(
        "--interp", resampling_,
        Choices<Resampling>{{"nearest", Resampling::kNearest},
                            {"area", Resampling::kArea},
                            {"bilinear", Resampling::kBilinear},
                            {"bicubic", Resampling::kBicubic},
                            {"lanczos", Resampling::kLanczos}},
        "Pillow's filters, where area is BOX. All but nearest are anti-aliased. Default: bicubic; nearest for labels.");
    declare_linear(options, linear_);
    recolouring_.declare(options);
  }

  // A thumbnail loses nothing that shows while twice its size remains. A decoder averages levels, though, where
  // --linear averages light and nearest does not average.
  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    Binding binding{std::move(words)};
    if ((fit_ || cover_ || contain_) && !linear_ && resampling_ != Resampling::kNearest)
      binding.directions.least_scale = [this](const Shape& picture) { return 2 * scale_for(picture); };
    return binding;
  }

  void resolve(const Loader& /*load*/) override {
    const std::array given{size_.has_value(), fit_.has_value(), cover_.has_value(), contain_.has_value(),
                           scale_.has_value()};
    if (std::ranges::count(given, true) != 1) refuse("give one of --size, --fit, --cover, --contain and --scale.");
    if (enlarge_ && !fit_ && !contain_) refuse("--enlarge goes with --fit or --contain.");
    if (!fill_.empty() && !contain_) refuse("--fill goes with --contain.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Inference resized = [this](const Request& plane) { return infer_plane(plane); };
    return recolouring_.changes(request) ? recolouring_.problem_for(request, resized)
                                         : for_each_plane(request, resized);
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> infer_plane(const Request& request) const {
    require_picture(request);
    require_short_sides(request);
    const Spec& input = request.inputs[0];
    // Sizes and geometry speak of the picture as its file has it, however it was decoded.
    const ReducedSize reduction =
        input.metadata.origin.reduction.value_or(ReducedSize{1, {input.shape[0], input.shape[1]}});
    Spec full = input;
    std::ranges::copy(reduction.full_extents, full.shape.begin());
    const ResizedAxes full_axes = axes_for(full.shape);
    ResizedAxes axes = full_axes;
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto factor = static_cast<double>(reduction.factor);
      axes.at(i).length = input.shape[i];
      axes.at(i).begin = (full_axes.at(i).begin + static_cast<double>(reduction.margins.at(i))) / factor;
      axes.at(i).span = full_axes.at(i).span / factor;
    }

    std::unique_ptr<Problem> problem = resampled(request, axes);
    const Frame frame = frame_for(request, axes);
    if (frame.height > axes[0].out_length || frame.width > axes[1].out_length)
      problem = in_frame(std::move(problem), frame);
    keep_meaning(input, *problem->output);
    IndexMap map = IndexMap::identity(full.shape);
    for (size_t i = 0; i < axes.size(); ++i) {
      const double step = full_axes.at(i).scale();
      map.axes[i] = {problem->output->shape[i], i, step};
      // The edges stay where they are, so the first pixel's centre moves.
      map.first[i] =
          full_axes.at(i).begin + (step - 1) / 2 - step * static_cast<double>(i == 0 ? frame.top : frame.left);
    }
    Metadata& meaning = problem->output->metadata;
    meaning.geometry = derive_geometry(full, map);
    if (!axes[0].is_unchanged() || frame.height != input.shape[0]) meaning.row_names.reset();
    if (!axes[1].is_unchanged()) meaning.columns.clear();
    return problem;
  }

  [[nodiscard]] std::unique_ptr<Problem> resampled(const Request& request, const ResizedAxes& axes) const {
    const Spec& input = request.inputs[0];
    const Resampling chosen = resampling_.value_or(input.metadata.labels ? Resampling::kNearest : Resampling::kBicubic);
    const bool copies = chosen == Resampling::kNearest || (axes[0].is_unchanged() && axes[1].is_unchanged());
    const auto make = [axes, resampling = copies ? Resampling::kNearest : chosen](const Spec& samples,
                                                                                  std::optional<DType> rounded_to) {
      return std::make_unique<ResizeProblem>(samples, axes, resampling, rounded_to);
    };
    if (copies && is_long_integer(input.dtype)) return from_words(input, make(as_words(input), DType::kUint16));
    return with_exact_integers(request, in_light(copies ? Light() : light_of(request, linear_),
                                                 faithful_sample_spec(request), rounding_of(request), make));
  }

  // The factor for both sides.
  [[nodiscard]] double scale_for(const Shape& shape) const {
    if (scale_) return *scale_;
    const Size box = size_.value_or(fit_.value_or(cover_.value_or(contain_.value_or(Size()))));
    const auto ratio = [](Index wanted, Index side) {
      return wanted == 0 ? HUGE_VAL : static_cast<double>(wanted) / static_cast<double>(side);
    };
    if (cover_) return std::max(ratio(box.height, shape[0]), ratio(box.width, shape[1]));
    return std::min({ratio(box.height, shape[0]), ratio(box.width, shape[1]), size_ || enlarge_ ? HUGE_VAL : 1});
  }

  [[nodiscard]] ResizedAxes axes_for(const Shape& shape) const {
    const double scale = scale_for(shape);
    const Size exact = cover_.value_or(size_ && size_->width > 0 && size_->height > 0 ? *size_ : Size());
    const auto axis = [&](Index length, Index wanted) {
      const auto whole = static_cast<double>(length);
      if (wanted == 0 && scale * whole > kLongestSide)
        refuse("the result would have a side longer than {}.", kLongestSide);
      const double span = cover_ ? std::min(static_cast<double>(wanted) / scale, whole) : whole;
      return ResizedAxis{length, wanted > 0 ? wanted : std::max<Index>(1, std::llround(scale * whole)),
                         (whole - span) / 2, span};
    };
    return {axis(shape[0], exact.height), axis(shape[1], exact.width)};
  }

  // Without --contain, it is the picture's own outline.
  [[nodiscard]] Frame frame_for(const Request& request, const ResizedAxes& axes) const {
    const Spec& input = request.inputs[0];
    const Index channels = input.rank() == 3 ? input.shape[2] : 1;
    if (fill_.size() > 1 && std::ssize(fill_) != channels) {
      refuse("--fill has {} values, but the result has {}. Give one value, or one for each.", fill_.size(),
             counted(channels, "channel"));
    }
    const Size size = contain_.value_or(Size{axes[1].out_length, axes[0].out_length});
    Frame frame{size.height, size.width, (size.height - axes[0].out_length) / 2, (size.width - axes[1].out_length) / 2,
                fill_};
    frame.fill.resize(static_cast<size_t>(channels), fill_.empty() ? 0 : fill_[0]);
    return frame;
  }

  std::optional<Size> size_;
  std::optional<Size> fit_;
  std::optional<Size> cover_;
  std::optional<Size> contain_;
  std::optional<double> scale_;
  std::vector<double> fill_;
  std::optional<Resampling> resampling_;
  bool enlarge_ = false;
  bool linear_ = false;
  Recolouring recolouring_;
};

}  // namespace

Declaration declare_resize() {
  return {
      .name = "resize",
      .summary = "Change a picture's size, as Pillow does.",
      .inputs = {"A"},
      .variants = {{"tables", Backend::kKernel, "a pass down the columns and one along the rows, by tables of weights",
                    0.3},
                   {"vectorised", Backend::kCpu, "the same, tile by tile, on all threads", 0.3}},
      .examples = {"resize data/scene.png --fit 64x64 -o thumbnail.jpg",
                   "resize data/scene.png --cover 48x48 --color rgb --profile srgb -o square.jpg",
                   "resize data/scene.png --scale 2.5 --interp lanczos --linear -o large.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--scale 0.4"},
      .keeps_looks = true,
      .make = make_operation<Resize>,
  };
}

}  // namespace gpukit
