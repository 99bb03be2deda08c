#include "lib/arrays/comparison.hpp"
#include "lib/image/volumes/masks.hpp"
#include "lib/image/volumes/plain_masks.hpp"

namespace gpukit {
namespace {

class DistanceProblem final : public Problem {
 public:
  DistanceProblem(const Spec& mask, const Space& space) : space_(space), arrangement_(mask.shape, space.axes) {
    inputs = {{mask.dtype, mask.shape}};
    output = in_same_places(mask, DType::kFloat32);
    note = space.note;
  }

  [[nodiscard]] Cost cost(const Variant& variant) const override {
    Cost cost = cost_of_distances(arrangement_.stack(), variant.on_gpu());
    cost.scratch += arrangement_.is_as_stored() ? 0 : static_cast<Index>(footprint());
    return cost;
  }

  [[nodiscard]] Step prepare(const Variant& /*variant*/, const Workspace& /*workspace*/) const override {
    return [this](const Run& run) {
      const Array mask = arrangement_.gather(run.input(), run.workspace);
      arrangement_.fill(run.output, run.workspace, [&](std::byte* out) {
        find_distances({mask.data(), mask.dtype()}, arrangement_.stack(), space_.spacing, reinterpret_cast<float*>(out),
                       run.workspace);
      });
      if (!space_.unit.value_or("").empty()) run.result.facts = {{"unit", *space_.unit}};
    };
  }

  [[nodiscard]] Check check(Inputs originals, const Array& result, const Workers& workers) const override {
    const std::vector<double> expected = PlainGrid(result.shape(), space_).distances(*originals[0], workers);
    return {worst_error(
                std::ssize(expected), 1, workers,
                [&](Index i) { return scaled_error(result.at(i).re, expected[i], expected[i] > 0 ? expected[i] : 1); }),
            epsilon_of(DType::kFloat32)};
  }

 private:
  Space space_;
  Arrangement arrangement_;
};

class Distance final : public Operation {
 public:
  void declare(Options& options) override { declare_space_axes(options, axes_); }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    Space space(request.inputs[0], request.names[0], axes_);
    space.find_spacing(request.inputs[0]);
    return std::make_unique<DistanceProblem>(request.inputs[0], space);
  }

 private:
  std::vector<AxisName> axes_;
};

}  // namespace

Declaration declare_distance() {
  return {
      .name = "distance",
      .summary = "Find each element's exact distance to the nearest zero, in the units of the spacing.",
      .inputs = {"A"},
      .variants = {{"envelopes", Backend::kKernel, "a thread per line, for one axis after the other", 0.6},
                   {"lines", Backend::kCpu, "the same on all threads", 0.6}},
      .examples = {"threshold data/scene.png then distance -o depth.tif"},
      .bench = {{64, 256, 1024, 4096}, {"identity --shape {n}x{n}"}},
      .hints = {.quiet = true},
      .make = make_operation<Distance>,
  };
}

}  // namespace gpukit
