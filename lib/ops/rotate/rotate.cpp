#include "lib/ops/rotate/rotate.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <numbers>

#include "lib/core/config.hpp"
#include "lib/core/derive.hpp"
#include "lib/image/light.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/planes.hpp"
#include "lib/image/wide_integers.hpp"
#include "lib/model/operation.hpp"

namespace gpukit {
namespace {

class Rotate final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--angle", "DEG", settings_.degrees, parse_real, "Degrees anticlockwise.").required = true;
    options.flag("--keep-size", settings_.keep_size, "Cut off the corners instead of growing the canvas.");
    options.choice("--interp", interpolation_,
                   Choices<Interpolation>{{"nearest", Interpolation::kNearest},
                                          {"bilinear", Interpolation::kBilinear},
                                          {"bicubic", Interpolation::kBicubic},
                                          {"lanczos", Interpolation::kLanczos}},
                   "bicubic is Catmull-Rom; lanczos has three lobes. Default: bilinear; nearest for labels.");
    options.value("--fill", "V[,V...]", settings_.fill, parse_reals,
                  "The value outside the input, or one for each channel. Default: 0.");
    declare_linear(options, linear_);
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return for_each_plane(request, [this](const Request& plane) { return infer_plane(plane); });
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> infer_plane(const Request& request) const {
    require_picture(request);
    const Spec& input = request.inputs[0];
    require_short_sides(request);
    const Index channels = input.rank() == 3 ? input.shape[2] : 1;
    const std::vector<double>& fill = settings_.fill;
    if (fill.size() > 1 && (std::ssize(fill) != channels || channels > Rotation::kFills)) {
      refuse("--fill has {} values, but {} has {}. Give one value, or one for each of up to 4 channels.", fill.size(),
             request.names[0], counted(channels, "channel"));
    }
    const Spec samples = faithful_sample_spec(request);
    Light light = light_of(request, linear_);
    RotateSettings chosen = settings_;
    chosen.interpolation =
        interpolation_.value_or(input.metadata.labels ? Interpolation::kNearest : Interpolation::kBilinear);
    const RotateProblem plain(samples, chosen, {});
    const bool copies = !plain.mixes_pixels();
    if (copies) light = {};
    RotateSettings lit = chosen;
    if (light.alpha || light.linear) {
      lit.fill.resize(static_cast<size_t>(light.alpha ? channels : std::ssize(fill)), fill[0]);
      light.channels = std::ssize(lit.fill);
      ToLight<double>{light, lit.fill.data(), lit.fill.data()}(0);
      light.channels = channels;
    }
    const auto make = [lit](const Spec& values, std::optional<DType> rounded_to) {
      return std::make_unique<RotateProblem>(values, lit, rounded_to);
    };
    const std::optional<RotateSettings> for_words = copies ? settings_for_words(input, chosen) : std::nullopt;
    auto problem = for_words
                       ? from_words(input, std::make_unique<RotateProblem>(as_words(input), *for_words, DType::kUint16))
                       : with_exact_integers(request, in_light(light, samples, rounding_of(request), make));
    keep_meaning(input, *problem->output);
    Metadata& meaning = problem->output->metadata;
    meaning.columns.clear();
    meaning.row_names.reset();
    meaning.geometry = derive_geometry(input, plain.index_map());
    return problem;
  }

  // The settings that copy 64-bit integers as words, if the input has such and the fill can be told word by word.
  [[nodiscard]] static std::optional<RotateSettings> settings_for_words(const Spec& input,
                                                                        const RotateSettings& given) {
    if (!is_long_integer(input.dtype)) return std::nullopt;
    if (given.fill.size() == 1 && given.fill[0] == 0) return given;
    if (input.rank() == 3 || given.fill[0] != std::rint(given.fill[0])) return std::nullopt;
    const std::uint64_t fill =
        input.dtype == DType::kInt64 ? convert<std::int64_t>(given.fill[0]) : convert<std::uint64_t>(given.fill[0]);
    const auto parts = std::bit_cast<std::array<std::uint16_t, 4>>(fill);
    RotateSettings words = given;
    words.fill = std::vector<double>(parts.begin(), parts.end());
    return words;
  }

  std::optional<Interpolation> interpolation_;
  RotateSettings settings_;
  bool linear_ = false;
};

// cos + i sin, exact at multiples of 90 degrees.
Complex<double> turn_of(double degrees) {
  int quarters = 0;
  const double radians = std::remquo(degrees, 90, &quarters) * std::numbers::pi / 180;
  Complex<double> turn{std::cos(radians), std::sin(radians)};
  for (Index i = 0; i < modulo(quarters, 4); ++i) turn = {-turn.im, turn.re};
  return turn;
}

}  // namespace

RotateProblem::RotateProblem(const Spec& samples, RotateSettings settings, std::optional<DType> rounded_to)
    : settings_(std::move(settings)) {
  const Index channels = samples.rank() == 3 ? samples.shape[2] : 1;
  const std::vector<double>& fill = settings_.fill;
  const Complex<double> turn = turn_of(settings_.degrees);
  const auto height = static_cast<double>(samples.shape[0]);
  const auto width = static_cast<double>(samples.shape[1]);
  const double out_height =
      settings_.keep_size ? height : std::round(std::abs(turn.re) * height + std::abs(turn.im) * width);
  const double out_width =
      settings_.keep_size ? width : std::round(std::abs(turn.im) * height + std::abs(turn.re) * width);
  Rotation& r = rotation_;
  r = {samples.dtype,
       settings_.interpolation,
       static_cast<int>(height),
       static_cast<int>(width),
       static_cast<int>(channels),
       static_cast<int>(out_height),
       static_cast<int>(out_width),
       turn.re,
       turn.im};
  const double origin_y = (height - 1) / 2 - r.source_y((out_height - 1) / 2, (out_width - 1) / 2);
  r.origin_x = (width - 1) / 2 - r.source_x((out_height - 1) / 2, (out_width - 1) / 2);
  r.origin_y = origin_y;
  for (size_t c = 0; c < Rotation::kFills; ++c) r.fill[c] = fill[std::min(c, fill.size() - 1)];
  // When pixels land on pixels they are copied, so that not even a NaN next door can change them.
  if (turn.re * turn.im == 0 && r.origin_y == std::floor(r.origin_y) && r.origin_x == std::floor(r.origin_x)) {
    settings_.interpolation = r.interpolation = Interpolation::kNearest;
  }

  inputs = {samples};
  output = {rounded_to.value_or(filtered_type(samples.dtype)), samples.shape};
  output->shape[0] = r.out_height;
  output->shape[1] = r.out_width;
  whole_input_ = samples.shape;
  whole_output_ = output->shape;
}

// A tile reads the upright rectangle round its source. One that would reach past an edge is moved inside instead of
// being cut, so that all tiles of one size need the same memory.
Tile RotateProblem::tile(const Box& box) const {
  const Rotation& whole = rotation_;
  const double down = static_cast<double>(box.extent[0] - 1) / 2;
  const double across = static_cast<double>(box.extent[1] - 1) / 2;
  const double y = static_cast<double>(box.begin[0]) + down;
  const double x = static_cast<double>(box.begin[1]) + across;
  Box read = Box::whole(whole_input_);
  const auto cover = [&](size_t axis, double centre, double half) {
    const Index reach = static_cast<Index>(half) + static_cast<Index>(whole.interpolation) / 2 + 3;
    read.extent[axis] = std::min(2 * reach + 1, whole_input_[axis]);
    read.begin[axis] = std::clamp<Index>(std::llround(centre) - reach, 0, whole_input_[axis] - read.extent[axis]);
  };
  cover(0, whole.source_y(y, x), std::abs(whole.cosine) * down + std::abs(whole.sine) * across);
  cover(1, whole.source_x(y, x), std::abs(whole.sine) * down + std::abs(whole.cosine) * across);

  auto part = std::make_unique<RotateProblem>(inputs[0], settings_, output->dtype);
  part->inputs[0].shape = read.extent;
  part->output->shape = box.extent;
  const auto first_two = [](const Shape& s) { return std::pair(static_cast<int>(s[0]), static_cast<int>(s[1])); };
  Rotation& r = part->rotation_;
  std::tie(r.in_top, r.in_left) = first_two(read.begin);
  std::tie(r.height, r.width) = first_two(read.extent);
  std::tie(r.out_top, r.out_left) = first_two(box.begin);
  std::tie(r.out_height, r.out_width) = first_two(box.extent);
  return {std::move(part), {read}};
}

// Each axis of the result counts as running along the input's axis that it is nearer to.
IndexMap RotateProblem::index_map() const {
  const Rotation& r = rotation_;
  IndexMap map = IndexMap::identity(output->shape);
  map.first[0] = r.origin_y;
  map.first[1] = r.origin_x;
  map.axes[0] = {r.out_height, 0, r.cosine, {}, 1, -r.sine};
  map.axes[1] = {r.out_width, 1, r.cosine, {}, 0, r.sine};
  for (size_t axis = 0; axis < 2 && std::abs(r.sine) > std::abs(r.cosine); ++axis) {
    std::swap(*map.axes[axis].source, map.axes[axis].other_source);
    std::swap(map.axes[axis].step, map.axes[axis].other_step);
  }
  return map;
}

Cost RotateProblem::cost(const Variant& /*variant*/) const {
  const auto taps = static_cast<double>(rotation_.interpolation);
  return {footprint(), (20 + 4 * taps * taps) * static_cast<double>(output->stored())};
}

Step RotateProblem::prepare(const Variant& variant, const Workspace& /*workspace*/) const {
  if constexpr (kWithCuda) {
    if (variant.on_gpu()) {
      return [this](const Run& run) { launch_rotation(rotation_, run.input().data(), run.target(), run.stream()); };
    }
  }
  return [this](const Run& run) { rotate_on_cpu(rotation_, run.input().data(), run.target(), run.workspace.workers); };
}

Declaration declare_rotate() {
  return {
      .name = "rotate",
      .summary = "Turn a picture about its centre, as scipy.ndimage.rotate does.",
      .inputs = {"A"},
      .variants = {{"fused", Backend::kKernel, "position, interpolation and fill in one pass", 0.6},
                   {"vectorised", Backend::kCpu, "cache-sized tiles on all threads", 0.25}},
      .examples = {"rotate data/scene.png --angle 30 -o turned.png",
                   "rotate data/scene.png --angle -5 --keep-size --interp bicubic --fill 255 -o level.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--angle 30"},
      .keeps_looks = true,
      .make = make_operation<Rotate>,
  };
}

}  // namespace gpukit
