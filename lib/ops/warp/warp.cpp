#include "lib/ops/warp/warp.hpp"

#include "lib/image/light.hpp"
#include "lib/image/picture.hpp"
#include "lib/image/planes.hpp"
#include "lib/image/wide_integers.hpp"

namespace gpukit {
namespace {

// Whether SciPy takes a matrix of this shape for so many axes: a diagonal, a square, or one with a column of offsets.
bool is_matrix_for(const Shape& shape, Index rank) {
  return shape == Shape{rank} || shape == Shape{rank, rank} || shape == Shape{rank, rank + 1} ||
         shape == Shape{rank + 1, rank + 1};
}

void read_warp_matrix(const Array& matrix, const std::string& name, Index rank, Warping& warping) {
  constexpr double kLargest = 1e15;
  const Index columns = matrix.shape().back();
  for (Index i = 0; i < matrix.spec.stored(); ++i) {
    const double value = matrix.at(i).re;
    if (!(std::abs(value) <= kLargest))
      refuse("--matrix {} holds {}, but its values must be finite and at most {}.", name, value, kLargest);
    const Index row = matrix.spec.rank() == 1 ? i : i / columns;
    const Index column = i % columns;
    if (row < rank) {
      warping.matrix[3 - rank + row][3 - rank + column] = value;
    } else if (std::abs(value - (column == rank ? 1 : 0)) > 1e-12) {
      refuse("--matrix {} is homogeneous, so its last row must be zeros and a 1, but it holds {}.", name, value);
    }
  }
}

class Warp final : public Operation {
 public:
  void declare(Options& options) override {
    options.value("--shift", "D[,D...]", shift_, parse_lengths,
                  "Move the contents towards higher indices: one distance, or one for each axis. It may have a unit.");
    options.array("--matrix", "M", matrix_,
                  "A file with the matrix that maps the result's indices to A's: square, or homogeneous.");
    options.value(
        "--shape", "N[xN...]", shape_, [](const std::string& text) { return parse_indices(text, "x,", 1); },
        "The result's extents along the warped axes. Default: A's.");
    options.choice("--interp", interpolation_, warp_interpolations(),
                   "How values between elements are found, as in rotate. Default: bilinear; nearest for labels.");
    options.value("--fill", "V[,V...]", fill_, parse_reals,
                  "The value outside the input, or one for each channel. Default: 0.");
    options.value("--axes", "LIST", axes_, parse_axes, "The two or three axes to warp, in place of the spatial ones.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& /*around*/) override {
    if (shift_.empty() == matrix_.empty()) refuse("warp takes either --shift or --matrix, as in: --shift 2.5,-1");
    if (matrix_.empty()) return {std::move(words)};
    return {std::move(words), {matrix_}};
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request);
    require_short_sides(request);
    const Spec& input = request.inputs[0];
    std::vector<size_t> axes = warped_axes(request);
    const size_t rank = axes.size();
    // Channels at the end stay with their pixels.
    if (input.metadata.dims.ends_with('C') && std::ranges::count(axes, input.rank() - 1) == 0)
      axes.push_back(input.rank() - 1);
    if (axes == all_axes(input.rank())) return infer_part(request, rank);
    return for_each_part(request, axes, [&](const Request& part) { return infer_part(part, rank); });
  }

 private:
  [[nodiscard]] std::vector<size_t> warped_axes(const Request& request) const {
    const Spec& input = request.inputs[0];
    const auto fits = [&](size_t rank) {
      return matrix_.empty() ? shift_.size() == 1 || shift_.size() == rank
                             : is_matrix_for(request.option_arrays[0]->shape(), static_cast<Index>(rank));
    };
    std::vector<size_t> axes = axes_.empty() ? spatial_axes(input) : find_axes(axes_, input, request.names[0]);
    // A flat map moves each plane of a volume.
    if (axes_.empty() && axes.size() == 3 && !fits(3) && fits(2)) std::erase(axes, input.metadata.dims.find('Z'));
    if (axes.size() < 2 || axes.size() > 3)
      refuse("{}, with {} to warp, but warp takes two or three. Name them with --axes or --dims.",
             request.describe_input(0), counted(axes.size(), "axis", "axes"));
    if (!fits(axes.size())) {
      refuse("{}, with {} to warp, but {}. Name the axes with --axes or --dims.", request.describe_input(0),
             counted(axes.size(), "axis", "axes"),
             matrix_.empty() ? fmt::format("--shift has {} values", shift_.size())
                             : fmt::format("--matrix {} is {}", matrix_, describe(request.option_arrays[0]->shape())));
    }
    if (!shape_.empty() && (shape_.size() != axes.size() || std::ranges::max(shape_) > kLongestSide))
      refuse("--shape is {}, but it needs {} extents of at most {}.", describe_extents(shape_), axes.size(),
             kLongestSide);
    return axes;
  }

  [[nodiscard]] Warping map_for(const Request& request, size_t rank) const {
    Warping warping{.interpolation = interpolation_.value_or(usual_interpolation(request.inputs[0])),
                    .volume = rank == 3};
    if (!matrix_.empty()) {
      const Array& matrix = *request.option_arrays[0];
      if (is_complex(matrix.dtype())) refuse("--matrix {} is complex, but it must be real.", matrix_);
      read_warp_matrix(matrix, matrix_, static_cast<Index>(rank), warping);
    }
    for (size_t axis = 0; axis < rank && !shift_.empty(); ++axis)
      warping.matrix[3 - rank + axis][3] = -in_elements(shift_[axis % shift_.size()], request.inputs[0], axis);
    return warping;
  }

  // The input's first `rank` axes are warped, and a further one is its channels.
  [[nodiscard]] std::unique_ptr<Problem> infer_part(const Request& request, size_t rank) const {
    const Spec& input = request.inputs[0];
    const Index channels = input.rank() > rank ? input.shape.back() : 1;
    if (fill_.size() > 1 && (std::ssize(fill_) != channels || channels > Warping::kFills)) {
      refuse("--fill has {} values, but {} has {} along its last axis. Give one value, or one for each of up to 4.",
             fill_.size(), request.names[0], counted(channels, "channel"));
    }
    Warping warping = map_for(request, rank);
    for (size_t c = 0; c < Warping::kFills; ++c) warping.fill[c] = fill_[std::min(c, fill_.size() - 1)];

    // Colours are blended by their opacity.
    Light light = light_of(request, false);
    if (!blends(warping) || channels == 1 || channels > Warping::kFills) light = {};
    if (light.alpha) ToLight<double>{light, warping.fill, warping.fill}(0);
    const DType kept_type = input.metadata.rounds_to.value_or(input.dtype);
    warping.whole_numbers = (request.dtype || request.wanted.ends_chain) && !light.alpha && !rounding_of(request) &&
                            !is_floating(request.dtype.value_or(kept_type));
    const auto make = [warping, extents = shape_](const Spec& samples, std::optional<DType> rounded_to) {
      Warping typed = warping;
      typed.sample = samples.dtype;
      Shape shape = samples.shape;
      std::ranges::copy(extents, shape.begin());
      auto whole = std::make_unique<WarpProblem>(typed, rounded_to.value_or(filtered_type(samples.dtype)),
                                                 Box::whole(samples.shape), Box::whole(shape));
      whole->choose_arithmetic_for_whole();
      return whole;
    };
    auto problem =
        with_exact_integers(request, in_light(light, faithful_sample_spec(request), rounding_of(request), make));
    keep_meaning(input, *problem->output);
    Metadata& meaning = problem->output->metadata;
    meaning.columns.clear();
    meaning.row_names.reset();
    meaning.location.clear();
    meaning.labels &= !blends(warping);
    meaning.geometry = warped_geometry(input, warping);
    return problem;
  }

  static bool blends(const Warping& warping) {
    const auto has_fraction = [](const auto& row) {
      return std::ranges::any_of(row, [](double value) { return value != std::rint(value); });
    };
    return warping.interpolation != Interpolation::kNearest && std::ranges::any_of(warping.matrix, has_fraction);
  }

  std::vector<Length> shift_;
  std::string matrix_;
  Shape shape_;
  std::optional<Interpolation> interpolation_;
  std::vector<double> fill_{0};
  std::vector<AxisName> axes_;
};

}  // namespace

const Choices<Interpolation>& warp_interpolations() {
  static const Choices<Interpolation> kChoices{{"nearest", Interpolation::kNearest},
                                               {"bilinear", Interpolation::kBilinear},
                                               {"bicubic", Interpolation::kBicubic},
                                               {"lanczos", Interpolation::kLanczos}};
  return kChoices;
}

Declaration declare_warp() {
  return {
      .name = "warp",
      .summary = "Shift a picture or a volume, or map it by a matrix, as scipy.ndimage.affine_transform does.",
      .inputs = {"A"},
      .variants = {{"lines", Backend::kKernel, "a thread interpolates a short line", 0.6},
                   {"pieces", Backend::kCpu, "cache-sized pieces on all threads", 0.5}},
      .examples = {"warp data/scene.png --shift 2.5,-10 -o moved.png",
                   "warp data/a.npy --shift 8 --shape 80x80 --interp nearest --fill 1 -o framed.npy"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--shift 2.5,1.25"},
      .keeps_looks = true,
      .make = make_operation<Warp>,
  };
}

}  // namespace gpukit
