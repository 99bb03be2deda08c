#include <utility>

#include "lib/device/for_each.hpp"
#include "lib/ops/label/label.hpp"
#include "lib/ops/morph/extremes.hpp"

namespace gpukit {
namespace {

enum class Morphing : std::uint8_t { kErode, kDilate, kOpen, kClose, kTophat, kFillHoles };

class MorphFilter final : public KeyFilter {
 public:
  MorphFilter(Morphing morphing, const Footprint& window) : window_(window), subtracts_(morphing == Morphing::kTophat) {
    dilates_ = {morphing == Morphing::kDilate || morphing == Morphing::kClose};
    if (morphing != Morphing::kErode && morphing != Morphing::kDilate) dilates_.push_back(!dilates_[0]);
  }

  [[nodiscard]] Zyx reach() const override {
    const Index stages = std::ssize(dilates_);
    return {stages * window_.before.z, stages * window_.before.y, stages * window_.before.x};
  }

  // In the flops that would take as long.
  [[nodiscard]] Cost cost(const Variant& /*variant*/, const KeyStack& in) const override {
    const auto passes = static_cast<double>(passes_over(in.shape).size());
    const Index bytes = in.shape.elements() * in.keying.bits / 8;
    const double each = window_.radii ? 20 + 4 * static_cast<double>(window_.size.z * window_.size.y) : 40;
    return {2 * passes * static_cast<double>(bytes), passes * each * static_cast<double>(bytes), passes,
            passes > 1 ? bytes : 0};
  }

  [[nodiscard]] KeyStep prepare(const Variant& /*variant*/, const KeyStack& in, const Workspace& place) const override {
    std::vector<KeyStep> steps;
    for (const ExtremePass& pass : passes_over(in.shape)) steps.push_back(plan_extremes(pass, in, place));
    const auto spare = place.scratch<std::byte>(steps.size() > 1 ? in.shape.elements() * in.keying.bits / 8 : 0);
    return [=, this](const void* keys, void* out, const Workspace& where) {
      const void* from = keys;
      for (size_t i = 0; i < steps.size(); ++i) {
        void* const to = (steps.size() - i) % 2 == 1 ? out : spare.get();
        steps[i](from, to, where);
        from = to;
      }
      if (subtracts_) subtract(in, keys, out, where);
    };
  }

  [[nodiscard]] PlainField reference(const PlainField& input, const Workers& workers) const override {
    PlainField field = input;
    for (const bool dilates : dilates_) {
      const Footprint window = dilates ? window_.mirrored() : window_;
      if (window.radii) field = field.ranked(window, dilates ? window.count() - 1 : 0, workers);
      for (size_t axis = 0; axis < 3 && !window.radii; ++axis) {
        Footprint line;
        std::tie(line.size[axis], line.before[axis]) = std::pair(window.size[axis], window.before[axis]);
        field = field.ranked(line, dilates ? line.size[axis] - 1 : 0, workers);
      }
    }
    if (subtracts_) std::ranges::transform(input.values, field.values, field.values.begin(), std::minus());
    return field;
  }

 private:
  [[nodiscard]] std::vector<ExtremePass> passes_over(const VolumeStack& stack) const {
    std::vector<ExtremePass> all;
    for (const bool dilates : dilates_) {
      for (const ExtremePass& pass : extreme_passes(dilates ? window_.mirrored() : window_, stack, dilates))
        all.push_back(pass);
    }
    return all;
  }

  static void subtract(const KeyStack& in, const void* keys, void* opened, const Workspace& place) {
    const auto overflowed = place.constants(std::vector{0U});
    for_each(place, in.shape.elements(), SubtractKeys{in.keying, keys, opened, overflowed.get()});
    if (place.fetch(overflowed.get(), 1)[0] != 0) {
      fail(ErrorKind::kAnswer, "a difference is too large for int{}. Put convert --dtype float64 before morph.",
           in.keying.bits);
    }
  }

  Footprint window_;
  bool subtracts_;
  std::vector<bool> dilates_;  // for each stage; the others erode
};

class Morph final : public Operation {
 public:
  void declare(Options& options) override {
    options
        .choice("OP", morphing_,
                Choices<Morphing>{{"erode", Morphing::kErode},
                                  {"dilate", Morphing::kDilate},
                                  {"open", Morphing::kOpen},
                                  {"close", Morphing::kClose},
                                  {"tophat", Morphing::kTophat},
                                  {"fill-holes", Morphing::kFillHoles}},
                "erode takes each window's least value, and dilate its greatest. open is erode then dilate, and close "
                "the reverse. tophat is A minus its opening. fill-holes gives a mask with the enclosed holes filled.")
        .required = true;
    window_.declare(options);
    declare_space_axes(options, axes_);
  }

  void resolve(const Loader& /*load*/) override {
    if (morphing_ != Morphing::kFillHoles) return window_.require_one();
    if (window_.given()) refuse("fill-holes takes no --size and no --radius.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    const Space space(input, request.names[0], axes_);
    if (morphing_ == Morphing::kFillHoles)
      return std::make_unique<LabelProblem>(input,
                                            Labelling{.space = space, .border_axes = space.axes, .fills_holes = true});
    const Footprint window = window_.for_input(input, space);
    if (window.radii) require_listable(window);
    auto problem = filter_windows(request, space, std::make_shared<MorphFilter>(*morphing_, window));
    if (Metadata& meaning = problem->output->metadata; morphing_ == Morphing::kTophat) {
      meaning.bands |= std::exchange(meaning.alpha, false);  // an opaque picture would become transparent
      meaning.computed = true;
    }
    return problem;
  }

 private:
  std::optional<Morphing> morphing_;
  FootprintOptions window_;
  std::vector<AxisName> axes_;
};

}  // namespace

Declaration declare_morph() {
  return {
      .name = "morph",
      .summary =
          "Erode, dilate, open or close a grey picture or a mask, as scipy.ndimage's grey_erosion and its kin do.",
      .inputs = {"A"},
      .variants = {{"doubling", Backend::kKernel, "extremes of stretches that double, in shared memory", 0.7},
                   {"vectors", Backend::kCpu, "the same in vectors, on all threads", 0.7}},
      .examples = {"morph tophat data/scene.png --radius 15 -o details.png",
                   "threshold data/scene.png then morph open --size 3 then morph fill-holes -o mask.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "erode --radius 5"},
      .keeps_looks = true,
      .make = make_operation<Morph>,
  };
}

}  // namespace gpukit
