#include "lib/ops/register/register.hpp"

#include "lib/core/file_header.hpp"
#include "lib/image/picture.hpp"
#include "lib/ops/warp/warp.hpp"

namespace gpukit {
namespace {

// The spacing of one axis over that of another; NaN unless both are known.
// The aligned frames lie where the reference does. `leading` axes count them.
Geometry geometry_on_reference(const Spec& frames, const Spec& reference, size_t leading) {
  Geometry geometry = frames.metadata.geometry;
  const Geometry& target = reference.metadata.geometry;
  if (!target.scales.empty()) geometry.scales.resize(frames.rank());
  for (size_t axis = 0; axis < target.scales.size(); ++axis) {
    if (target.scales[axis].spacing != 0) geometry.scales[leading + axis] = target.scales[axis];
  }
  const auto has_coordinates = [](const Placement& own) { return own.header && !own.header->coordinates.empty(); };
  Placement& placement = geometry.placement;
  if (has_coordinates(target.placement) || (target.placement.header && !placement.header)) {
    placement = target.placement;
    placement.steps.insert(placement.steps.begin(), leading, std::vector<double>(placement.first.size()));
  } else if (has_coordinates(placement)) {
    std::ranges::fill(placement.first, NAN);
  }
  return geometry;
}

class Register final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--model", rigid_, {{"shift", false}, {"rigid", true}},
                   "shift finds only a shift. rigid also finds a rotation by any angle, in two dimensions.");
    options.choice("--against", against_,
                   Choices<AlignedTo>{
                       {"first", AlignedTo::kFirst}, {"previous", AlignedTo::kPrevious}, {"mean", AlignedTo::kMean}},
                   "Without a REFERENCE, what each frame is compared with. Default: first.");
    options.choice("--interp", interpolation_, warp_interpolations(),
                   "How values between elements are found, as in warp.");
    options.value("--axes", "LIST", axes_, parse_axes,
                  "The two or three axes of A to align, in place of the spatial ones.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request);
    require_short_sides(request);
    const Spec& input = request.inputs[0];
    const bool has_reference = request.inputs.size() > 1;
    const size_t leading = has_reference && request.inputs[1].rank() == input.rank() ? 0 : 1;
    std::vector<Spec> samples{faithful_sample_spec(request)};
    if (has_reference) {
      require_reference(request, leading);
      const DType type = request.inputs[1].dtype;
      samples.push_back(sample_spec(request.inputs[1], is_double(promote_to_floating(type, type))));
    }
    const RegisterSettings settings{frame_shape(request, leading), leading > 0 ? input.shape[0] : 1,
                                    has_reference ? AlignedTo::kReference : against_.value_or(AlignedTo::kFirst),
                                    rigid_, interpolation_.value_or(usual_interpolation(input))};
    auto problem = std::make_unique<RegisterProblem>(samples, settings, request.wanted.further.at(0));
    Metadata& meaning = problem->output->metadata = input.metadata;
    meaning.origin = {};
    meaning.rounds_to.reset();
    meaning.widened = false;
    meaning.aligned = true;
    meaning.labels &= settings.interpolation == Interpolation::kNearest;
    meaning.location.clear();
    if (has_reference) meaning.geometry = geometry_on_reference(input, request.inputs[1], leading);
    return problem;
  }

 private:
  void require_reference(const Request& request, size_t leading) const {
    require_samples(request, 1);
    const Spec& input = request.inputs[0];
    const Spec& reference = request.inputs[1];
    if (against_) refuse("--against is for frames without a reference, but {} is given as one.", request.names[1]);
    if (!std::ranges::equal(std::span(input.shape).subspan(leading), reference.shape))
      refuse("{} and {}, but each frame must have the reference's shape. Make them match with pad or slice.",
             request.describe_input(0), request.describe_input(1));
    for (const size_t axis : spatial_axes(reference)) {
      const double ratio =
          spacing_ratio(input.metadata.geometry.scale(leading + axis), reference.metadata.geometry.scale(axis));
      if (std::abs(ratio - 1) > 0.01)
        refuse("the spacing of {} is {:.3g} times that of {}, but register does not scale. Use resize first.",
               request.names[0], ratio, request.names[1]);
    }
  }

  // Of A, in rising order. Without letters, a last axis of up to four elements is a picture's channels.
  [[nodiscard]] std::vector<size_t> aligned_axes(const Request& request, size_t leading) const {
    const Spec& input = request.inputs[0];
    std::vector<size_t> axes = axes_.empty() ? spatial_axes(input) : find_axes(axes_, input, request.names[0]);
    std::ranges::sort(axes);
    if (!axes_.empty() && axes[0] < leading)
      refuse("--axes names the first axis of {}, which counts its frames. Leave that one out.", request.names[0]);
    if (!axes_.empty()) return axes;
    if (leading > 0) std::erase(axes, 0);
    if (input.metadata.dims.empty() && axes.size() > 2 && input.shape.back() <= 4) axes.pop_back();
    return axes;
  }

  [[nodiscard]] alignment::FrameShape frame_shape(const Request& request, size_t leading) const {
    const Spec& input = request.inputs[0];
    const std::string& dims = input.metadata.dims;
    const std::vector<size_t> axes = aligned_axes(request, leading);
    if (request.inputs.size() == 1 && axes.size() < 2)
      refuse("{}, which is not a stack of pictures or volumes. Give a REFERENCE, or join the frames with stack.",
             request.describe_input(0));
    std::vector<size_t> others = all_axes(input.rank());
    std::erase_if(others, [&](size_t axis) { return axis < leading || std::ranges::count(axes, axis) > 0; });
    const bool only_channels =
        others.empty() || (others.size() == 1 && (dims.empty() || !axes_.empty() || dims[others[0]] == 'C'));
    if (axes.size() < 2 || axes.size() > 3 || !only_channels)
      refuse(
          "{}, but a frame must have two or three spatial axes, and at most channels besides. Name them with --dims.",
          request.describe_input(0));
    if (rigid_ && axes.size() == 3)
      refuse("the frames of {} are volumes, but --model rigid is for pictures. Use --model shift.", request.names[0]);

    const Shape strides = strides_of(input.shape);
    alignment::FrameShape shape{.extent = {{1, 1, 1}},
                                .volume = axes.size() == 3,
                                .channels = others.empty() ? 1 : static_cast<int>(input.shape[others[0]]),
                                .channel_stride = others.empty() ? 1 : strides[others[0]]};
    for (size_t i = 0; i < axes.size(); ++i) {
      shape.extent.along[3 - axes.size() + i] = static_cast<int>(input.shape[axes[i]]);
      shape.stride[3 - axes.size() + i] = strides[axes[i]];
    }
    constexpr int kShortestSide = 8;
    if (std::min(shape.extent.along[1], shape.extent.along[2]) < kShortestSide)
      refuse("{}, but a frame needs {} rows and columns at least. Name its axes with --dims.",
             request.describe_input(0), kShortestSide);
    const Geometry& geometry = input.metadata.geometry;
    const double aspect = spacing_ratio(geometry.scale(axes[axes.size() - 2]), geometry.scale(axes.back()));
    shape.aspect = std::isnan(aspect) ? 1 : aspect;
    return shape;
  }

  bool rigid_ = false;
  std::optional<AlignedTo> against_;
  std::optional<Interpolation> interpolation_;
  std::vector<AxisName> axes_;
};

}  // namespace

Declaration declare_register() {
  return {
      .name = "register",
      .summary =
          "Align A to a reference, or align A's frames with each other. The further result, shifts, is a table of the "
          "moves.",
      .inputs = {"A", "REFERENCE"},
      .optional_inputs = 1,
      .results = {"aligned", "shifts"},
      .variants = {{"cufft", Backend::kLibrary, "cross-correlation, then Newton's method down a pyramid", 0.3,
                    Library::kCufft},
                   {"fft", Backend::kCpu, "the same, with small frames side by side", 0.3}},
      .examples =
          {"warp data/scene.png --shift 3.25,-7 then register _ data/scene.png -o back.tif -o shifts=shifts.csv"},
      .bench = {{64, 256, 1024}, {"uniform --shape {n}x{n}", "uniform --shape {n}x{n}"}},
      .make = make_operation<Register>,
  };
}

}  // namespace gpukit
