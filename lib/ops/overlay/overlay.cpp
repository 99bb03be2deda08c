#include "lib/ops/overlay/overlay.hpp"

#include "lib/image/picture.hpp"
#include "lib/primitives/agreement.hpp"
#include "lib/primitives/each_point.hpp"

namespace gpukit {
namespace {

// What the axes of one of overlay's inputs are.
struct OverlayAxes {
  std::optional<size_t> channels;
  std::vector<size_t> others;  // those that count the planes, and then the rows and the columns

  [[nodiscard]] Shape extents(const Shape& shape) const {
    Shape own;
    for (const size_t axis : others) own.push_back(shape[axis]);
    return own;
  }
};

OverlayAxes overlay_axes(size_t rank, std::optional<size_t> channels) {
  OverlayAxes axes{channels, all_axes(rank)};
  if (channels) std::erase(axes.others, *channels);
  return axes;
}

// The picture's and the labels'. Labels that have channels too get planes of their own for each, unless those come
// last.
std::pair<OverlayAxes, OverlayAxes> match_overlay_axes(const Request& request) {
  const Spec& picture = request.inputs[0];
  const Spec& labels = request.inputs[1];
  const std::string& dims = picture.metadata.dims;
  const size_t last = picture.rank() - 1;
  if (picture.shape == labels.shape) {
    const bool coloured = dims.empty() ? picture.rank() > 2 && picture.shape[last] <= 4 : dims.ends_with('C');
    const OverlayAxes axes = overlay_axes(picture.rank(), coloured ? std::optional(last) : std::nullopt);
    return {axes, axes};
  }
  for (const size_t axis : dims.empty() ? std::vector<size_t>{last, 0} : std::vector{dims.find('C')}) {
    const OverlayAxes axes = overlay_axes(picture.rank(), axis);
    if (axes.extents(picture.shape) == labels.shape) return {axes, overlay_axes(labels.rank(), std::nullopt)};
  }
  refuse("{} and {}, but the labels must have the picture's shape, with or without its channels.",
         request.describe_input(0), request.describe_input(1));
}

OverlayProblem::View view_for_overlay(const Shape& shape, const OverlayAxes& axes, const std::vector<Index>& shown) {
  const Shape strides = strides_of(shape);
  const size_t leading = axes.others.size() - 2;
  OverlayProblem::View view{{.row_stride = strides[axes.others[leading]],
                             .column_stride = strides[axes.others.back()],
                             .channels = axes.channels ? static_cast<int>(shape[*axes.channels]) : 1,
                             .channel_stride = axes.channels ? strides[*axes.channels] : 0}};
  for (Index rest : shown) {
    Index& start = view.starts.emplace_back(0);
    for (size_t i = leading; i-- > 0; rest /= shape[axes.others[i]])
      start += rest % shape[axes.others[i]] * strides[axes.others[i]];
  }
  return view;
}

class Overlay final : public Operation {
 public:
  void declare(Options& options) override {
    options.count("--planes", planes_, 1, 4096, "The most planes of a volume to show, evenly spaced. Default: 16.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request, 0);
    require_samples(request, 1);
    const Spec& picture = request.inputs[0];
    const auto [own, of_labels] = match_overlay_axes(request);
    require_common_grid(request);
    const Shape extents = own.extents(picture.shape);
    if (extents.size() < 2) refuse("{}, but overlay needs rows and columns.", request.describe_input(0));

    // Each plane that is shown is the middle one of an equal slab.
    const Index all = element_count(std::span(extents).first(extents.size() - 2));
    const Index count = std::min(all, planes_);
    std::vector<Index> shown;
    for (Index i = 0; i < count; ++i) shown.push_back((2 * i + 1) * all / (2 * count));
    const auto across = static_cast<Index>(std::ceil(std::sqrt(static_cast<double>(count))));
    const Index height = extents[extents.size() - 2];
    if (std::max(height, extents.back()) > kLongestSide / across)
      refuse("{}, which makes too large a sheet. Lower --planes, or slice it first.", request.describe_input(0));

    OverlayProblem::Settings settings{
        {static_cast<int>(count), static_cast<int>(across), static_cast<int>(height), static_cast<int>(extents.back())},
        view_for_overlay(picture.shape, own, shown),
        view_for_overlay(request.inputs[1].shape, of_labels, shown)};
    int& channels = settings.picture.planes.channels;
    if (picture.metadata.alpha && channels > 1) --channels;
    settings.in_colour = channels == 3;
    settings.stretches = !picture.metadata.on_own_scale() || picture.metadata.levels.depth != DType::kUint8;
    return std::make_unique<OverlayProblem>(request, std::move(settings));
  }

 private:
  Index planes_ = 16;
};

}  // namespace

OverlayProblem::OverlayProblem(const Request& request, Settings settings) : settings_(std::move(settings)) {
  for (const Spec& input : request.inputs) inputs.push_back({input.dtype, input.shape});
  const SheetLayout& sheet = settings_.sheet;
  constexpr Index kGap = SheetLayout::kGap;
  output = {DType::kUint8,
            {divide_up(sheet.planes, sheet.across) * (sheet.height + kGap) - kGap,
             sheet.across * (sheet.width + kGap) - kGap, 3}};
  output->metadata.dims = picture_dims(3);
  output->metadata.levels.depth = DType::kUint8;
}

Cost OverlayProblem::cost(const Variant& variant) const {
  const auto samples = static_cast<double>(output->stored());
  return {4 * samples, (variant.on_gpu() ? 50 : 300) * samples, 4,
          kSamples * settings_.picture.planes.channels * Index{sizeof(double)}};
}

std::vector<double> OverlayProblem::extremes_of(const ShownPlanes& picture, const Workspace& place) const {
  const SheetLayout& sheet = settings_.sheet;
  const Index count = settings_.stretches ? std::min(kSamples, Index{sheet.planes} * sheet.height * sheet.width) : 0;
  const auto samples = place.scratch<double>(count * picture.channels);
  if (count > 0) for_each(place, count * picture.channels, SpreadSamples{picture, sheet, count, samples.get()});
  std::vector<double> extremes;
  for (int channel = 0; channel < picture.channels; ++channel) {
    std::vector<double> values =
        count > 0 ? place.fetch(samples.get() + channel * count, count) : std::vector<double>();
    std::erase_if(values, [](double value) { return !std::isfinite(value); });
    if (values.empty()) values = {0, 255};
    std::ranges::sort(values);
    auto skipped = static_cast<size_t>(kSaturatedShare * static_cast<double>(values.size()));
    if (values[skipped] == values[values.size() - 1 - skipped]) skipped = 0;
    const double black = values[skipped];
    const double white = values[values.size() - 1 - skipped];
    extremes.insert(extremes.end(), {black, white > black ? white : HUGE_VAL});
  }
  return extremes;
}

Step OverlayProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  return [this, picture_starts = workspace.constants(settings_.picture.starts),
          label_starts = workspace.constants(settings_.labels.starts)](const Run& run) {
    const auto placed = [&](ShownPlanes planes, size_t input, const Index* starts) {
      planes.values = {run.input(input).data(), run.input(input).dtype()};
      planes.starts = starts;
      return planes;
    };
    const ShownPlanes picture = placed(settings_.picture.planes, 0, picture_starts.get());
    const auto extremes = run.workspace.constants(extremes_of(picture, run.workspace));
    for_each_point(run.workspace, 1, output->shape[0], output->shape[1],
                   DrawOutlines{picture, placed(settings_.labels.planes, 1, label_starts.get()), settings_.sheet,
                                settings_.in_colour, extremes.get(), run.output.data<std::uint8_t>()});
    run.workspace.wait();
  };
}

Declaration declare_overlay() {
  return {
      .name = "overlay",
      .summary = "Draw the outlines of labelled objects on a picture, in colour. A volume gives a sheet of planes.",
      .inputs = {"A", "LABELS"},
      .variants = {{"pixels", Backend::kKernel, "a pixel per thread", 0.3},
                   {"rows", Backend::kCpu, "on all threads", 0.3}},
      .examples = {"eval 'max(x, axis=2) > 200' data/scene.png then overlay data/scene.png _ -o bright.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}", "identity --shape {n}x{n}"}},
      .make = make_operation<Overlay>,
  };
}

}  // namespace gpukit
