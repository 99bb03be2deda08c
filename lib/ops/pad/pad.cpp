#include "lib/ops/pad/pad.hpp"

#include <cstring>

#include "kernels/cast/convert.hpp"
#include "lib/core/derive.hpp"
#include "lib/device/for_each.hpp"
#include "lib/image/picture.hpp"
#include "lib/model/forwarding.hpp"

namespace gpukit {
namespace {

struct Margin {
  Index before;
  Index after;
};

std::vector<Margin> parse_margins(const std::string& text) {
  constexpr Index kWidest = Index{1} << 40;
  std::vector<Margin> margins;
  for (const std::string_view item : split(text, ",")) {
    const auto sides = split(item, ":");
    if (sides.size() > 2) refuse("'{}' is not N or BEFORE:AFTER", excerpt(item));
    margins.push_back({parse_index(sides[0], 0, kWidest), parse_index(sides.back(), 0, kWidest)});
  }
  return margins;
}

// Refuses a value that an integer type cannot hold exactly.
Padding::Word fill_element(const std::string& text, DType dtype, const std::string& name) {
  const std::optional<double> value = to_real(text);
  if (!value) refuse("--fill: '{}' is not a number.", excerpt(text));
  Padding::Word word{};
  visit(dtype, [&]<class T>(T) {
    const T element = to_index(text) ? convert<T>(std::int64_t{*to_index(text)}) : convert<T>(*value);
    if (!is_floating(dtype) && convert<Complex<double>>(element).re != *value)
      refuse("{} is {}, which cannot hold --fill {}. Put convert --dtype float64 before pad.", name, name_of(dtype),
             text);
    std::memcpy(static_cast<void*>(&word), &element, sizeof element);
  });
  return word;
}

// The shortest stretch of an axis that holds what `count` positions from `first` on are copies of.
std::pair<Index, Index> stretch_copied(Index first, Index count, Index size, Border border) {
  if (count >= size) return {0, size};
  if (border == Border::kWrap) return {modulo(first, size), count};
  // Reflections turn round at the ends of the array, so the extremes lie there or at the ends of the stretch.
  Index lowest = size - 1;
  Index highest = 0;
  const Index period = border == Border::kMirror ? size - 1 : size;
  const Index turn = first + modulo(-first, period);
  for (const Index position : {first, first + count - 1, turn - 1, turn, turn + period}) {
    const Index source = border_index(std::clamp(position, first, first + count - 1), size,
                                      border == Border::kConstant ? Border::kNearest : border);
    lowest = std::min(lowest, source);
    highest = std::max(highest, source);
  }
  return {lowest, highest - lowest + 1};
}

class Pad final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .value("--width", "N[,N...]", margins_, parse_margins,
               "Elements to add on both sides, or BEFORE:AFTER. Give one width for all spatial axes, one for each "
               "spatial axis, or one for each axis.")
        .required = true;
    options.value("--axes", "LIST", axes_, parse_axes, "The axes to pad, in place of the spatial ones.");
    options.choice("--border", border_, border_choices(), "What the margin holds, by the names that convolve takes.");
    options.text("--fill", "V", fill_, "The value under --border constant. Default: 0.");
  }

  void resolve(const Loader& /*load*/) override {
    if (!fill_.empty() && border_ != Border::kConstant) refuse("--fill needs --border constant.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    Spec input = request.inputs[0];
    input.nonzeros.reset();
    if (input.rank() == 0 || input.rank() > kMaxRank || element_count(input.shape) == 0)
      refuse("{}, but pad takes 1 to {} axes, none of them empty.", request.describe_input(0), kMaxRank);
    std::vector<size_t> axes = axes_.empty() ? spatial_axes(input) : find_axes(axes_, input, request.names[0]);
    if (axes_.empty() && margins_.size() > 1 && margins_.size() == input.rank()) axes = all_axes(input.rank());
    if (axes.empty() || (margins_.size() > 1 && margins_.size() != axes.size()))
      refuse("{}, with {} to pad, but --width has {}. Name the axes with --axes.", request.describe_input(0),
             counted(axes.size(), "axis", "axes"), counted(margins_.size(), "value"));

    Box wanted = Box::whole(input.shape);
    IndexMap map = IndexMap::identity(input.shape);
    for (size_t i = 0; i < axes.size(); ++i) {
      const auto [before, after] = margins_[i % margins_.size()];
      map.first[axes[i]] = static_cast<double>(wanted.begin[axes[i]] = -before);
      map.axes[axes[i]].extent = wanted.extent[axes[i]] += before + after;
    }
    if (wanted.extent == input.shape) return forwarding(input);
    const PadProblem::Settings settings{input.shape, border_,
                                        fill_element(fill_.empty() ? "0" : fill_, input.dtype, request.names[0])};
    auto problem = std::make_unique<PadProblem>(input.dtype, settings, Box::whole(input.shape), wanted);
    problem->output = derive(input, map);
    problem->keeps_records = wanted.extent.back() == input.shape.back() && fill_.empty();
    return problem;
  }

 private:
  std::vector<Margin> margins_;
  std::vector<AxisName> axes_;
  Border border_ = Border::kConstant;
  std::string fill_;
};

}  // namespace

PadProblem::PadProblem(DType dtype, Settings settings, Box held, Box wanted)
    : settings_(std::move(settings)), held_(std::move(held)), wanted_(std::move(wanted)) {
  inputs = {{dtype, held_.extent}};
  output = {dtype, wanted_.extent};
}

Step PadProblem::prepare(const Variant& /*variant*/, const Workspace& workspace) const {
  constexpr Index kRunOnCpu = 1024;
  constexpr Index kBytesAThread = 16;
  Padding padding{.element_bytes = static_cast<int>(size_of(output->dtype)),
                  .rank = static_cast<int>(output->rank()),
                  .border = settings_.border,
                  .fill = settings_.fill,
                  .run = workspace.card != nullptr ? kBytesAThread / size_of(output->dtype) : kRunOnCpu};
  const Shape strides = strides_of(held_.extent);
  for (size_t axis = 0; axis < strides.size(); ++axis)
    padding.axes[axis] = {wanted_.extent[axis], wanted_.begin[axis], settings_.whole[axis], held_.begin[axis],
                          strides[axis]};
  return [padding](const Run& run) {
    Padding placed = padding;
    placed.from = run.input().data();
    placed.to = run.output.data();
    const Index width = run.output.shape().back();
    for_each(run.workspace, run.output.spec.stored() / width * placed.runs_in_row(), placed,
             grain_for(std::min(placed.run, width)));
  };
}

Tile PadProblem::tile(const Box& box) const {
  Box wanted = box;
  Box held = box;
  for (size_t axis = 0; axis < box.extent.size(); ++axis) {
    wanted.begin[axis] += wanted_.begin[axis];
    std::tie(held.begin[axis], held.extent[axis]) =
        stretch_copied(wanted.begin[axis], box.extent[axis], settings_.whole[axis], settings_.border);
  }
  return {std::make_unique<PadProblem>(output->dtype, settings_, held, wanted), {held}};
}

Declaration declare_pad() {
  return {
      .name = "pad",
      .summary = "Add a margin round an array, as numpy.pad does.",
      .inputs = {"A"},
      .variants = {{"elements", Backend::kKernel, "16 bytes per thread", 0.4},
                   {"rows", Backend::kCpu, "on all threads", 0.4}},
      .examples = {"pad data/scene.png --width 20 --fill 255 -o framed.png",
                   "pad data/a.npy --width 0:8,4 --border wrap -o wide.npy"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--width 16 --border reflect"},
      .keeps_looks = true,
      .make = make_operation<Pad>,
  };
}

}  // namespace gpukit
