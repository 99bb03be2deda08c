#include "lib/ops/debayer/debayer.hpp"

#include "kernels/debayer/demosaic.hpp"
#include "lib/core/derive.hpp"
#include "lib/core/file_header.hpp"
#include "lib/image/picture.hpp"
#include "lib/primitives/each_point.hpp"

namespace gpukit {
namespace {

const Choices<std::string>& bayer_patterns() {
  static const Choices<std::string> kPatterns{{"RGGB", "RGGB"}, {"BGGR", "BGGR"}, {"GRBG", "GRBG"}, {"GBRG", "GBRG"}};
  return kPatterns;
}

// The header's pattern is that of the file's array, which may since have been cropped, flipped or transposed.
std::string pattern_in_header(const Spec& input, const std::string& name) {
  const Placement& placement = input.metadata.geometry.placement;
  std::string stated(trim(placement.header ? text_in(placement.header->entries, "BAYERPAT") : ""));
  if (stated.empty()) refuse("{} has no BAYERPAT in its header. Give the colours' order, as in --pattern RGGB.", name);
  std::ranges::transform(stated, stated.begin(), [](unsigned char c) { return static_cast<char>(std::toupper(c)); });
  if (std::ranges::count(bayer_patterns(), stated, &Choices<std::string>::value_type::first) == 0)
    refuse("{} has the BAYERPAT '{}', but debayer knows only {}. Give one with --pattern.", name, excerpt(stated),
           names_of(bayer_patterns(), ", "));

  const size_t file_rank = placement.first.size();
  std::string pattern;
  for (int sample = 0; sample < 4 && file_rank >= 2; ++sample) {
    const auto parity_in_file = [&](size_t axis, std::string_view offset_key) {
      const double offset = number_in(placement.header->entries, offset_key);
      const double index = placement.first[axis] + (std::isnan(offset) ? 0 : offset) +
                           (sample >= 2 ? placement.steps[input.rank() - 2][axis] : 0) +
                           (sample % 2 == 1 ? placement.steps[input.rank() - 1][axis] : 0);
      return std::abs(std::fmod(index, 2));
    };
    const double row = parity_in_file(file_rank - 2, "YBAYROFF");
    const double column = parity_in_file(file_rank - 1, "XBAYROFF");
    if (row == std::rint(row) && column == std::rint(column)) pattern += stated[static_cast<size_t>(2 * row + column)];
  }
  if (input.metadata.aligned ||
      std::ranges::count(bayer_patterns(), pattern, &Choices<std::string>::value_type::first) == 0)
    refuse("{} has been resampled, so its BAYERPAT no longer holds. Put debayer first, or give --pattern.", name);
  return pattern;
}

Metadata meaning_of_colours(const Spec& input) {
  IndexMap map = IndexMap::identity(input.shape);
  map.axes.push_back({3});
  const Metadata& old = input.metadata;
  Metadata meaning{.geometry = derive_geometry(input, map), .levels = old.levels, .computed = old.computed};
  meaning.dims = (old.dims.empty() ? std::string(input.rank() - 2, kUnnamedAxis) + "YX" : old.dims) + "C";
  meaning.geometry.resolution = old.geometry.resolution;
  return meaning;
}

class Debayer final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--pattern", pattern_, bayer_patterns(),
                   "The colours of the first two samples of the first two rows. Default: the header's BAYERPAT.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    require_samples(request);
    require_short_sides(request);
    const Spec& input = request.inputs[0];
    const std::string& dims = input.metadata.dims;
    if (dims.find('C') != std::string::npos || (dims.empty() && input.rank() == 3 && input.shape[2] <= 4))
      refuse("{}, and so has channels already. debayer takes a raw mosaic, H x W.", request.describe_input(0));
    if (input.rank() < 2 || std::min(input.shape[input.rank() - 2], input.shape.back()) < 2 ||
        !(dims.empty() || dims.ends_with("YX")))
      refuse("{}, but its last two axes must be a mosaic's rows and columns, 2 x 2 at least.",
             request.describe_input(0));
    const DebayerProblem::Mosaic mosaic{input.shape[input.rank() - 2], input.shape.back(),
                                        pattern_ ? *pattern_ : pattern_in_header(input, request.names[0])};
    auto problem = std::make_unique<DebayerProblem>(faithful_sample_spec(request).dtype, mosaic,
                                                    Box::whole(input.shape), Box::whole(input.shape));
    problem->output->metadata = meaning_of_colours(input);
    problem->reads_header = !pattern_;
    return problem;
  }

 private:
  std::optional<std::string> pattern_;
};

}  // namespace

DebayerProblem::DebayerProblem(DType sample, Mosaic mosaic, Box held, Box wanted)
    : mosaic_(std::move(mosaic)), held_(std::move(held)), wanted_(std::move(wanted)) {
  inputs = {{sample, held_.extent}};
  output = {filtered_type(sample), wanted_.extent};
  output->shape.push_back(3);
}

Cost DebayerProblem::cost(const Variant& variant) const {
  return {footprint(), (variant.on_gpu() ? 60 : 300) * static_cast<double>(output->stored())};
}

Step DebayerProblem::prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const {
  const size_t down = held_.extent.size() - 2;
  const auto red = static_cast<int>(mosaic_.pattern.find('R'));
  const auto axis_of = [&](size_t axis, Index size, int parity) {
    return MosaicAxis{static_cast<int>(size), parity, static_cast<int>(held_.begin[axis]),
                      static_cast<int>(held_.extent[axis]), static_cast<int>(wanted_.begin[axis])};
  };
  return [this, down, rows = axis_of(down, mosaic_.height, red / 2),
          columns = axis_of(down + 1, mosaic_.width, red % 2)](const Run& run) {
    const Shape& extent = wanted_.extent;
    visit_real(output->dtype, [&]<class T>(T) {
      for_each_point(run.workspace, element_count(std::span(extent).first(down)), extent[down], extent[down + 1],
                     Demosaic<T>{{run.input().data(), inputs[0].dtype}, run.output.data<T>(), rows, columns});
    });
  };
}

Tile DebayerProblem::tile(const Box& box) const {
  constexpr Index kReach = 2;
  const size_t rank = inputs[0].rank();
  Box wanted = box;
  wanted.begin.pop_back();
  wanted.extent.pop_back();
  Box held = wanted;
  for (size_t axis = rank - 2; axis < rank; ++axis) {
    std::tie(held.begin[axis], held.extent[axis]) =
        stretch_read(box.begin[axis], box.extent[axis], kReach, inputs[0].shape[axis], Border::kMirror);
  }
  return {std::make_unique<DebayerProblem>(inputs[0].dtype, mosaic_, held, wanted), {held}};
}

Declaration declare_debayer() {
  return {
      .name = "debayer",
      .summary = "Turn a camera's raw mosaic into red, green and blue, by Malvar, He and Cutler's filters.",
      .inputs = {"A"},
      .variants = {{"pixels", Backend::kKernel, "a pixel per thread", 0.4},
                   {"rows", Backend::kCpu, "on all threads", 0.4}},
      .examples = {"debayer data/a.npy --pattern RGGB -o colour.npy"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--pattern RGGB"},
      .make = make_operation<Debayer>,
  };
}

}  // namespace gpukit
