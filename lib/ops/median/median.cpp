#include "lib/ops/median/median.hpp"

#include "kernels/median/network.hpp"
#include "kernels/median/ranks.hpp"
#include "lib/device/for_each.hpp"
#include "lib/image/picture.hpp"

namespace gpukit {
namespace {

enum class Ranking : std::uint8_t { kNetwork, kVotes, kBisection, kSliding };

// A shape for a warp's 32 outputs, and at most how many groups of 32 elements their windows cover.
struct VotingPatch {
  Zyx extent;
  Index groups;
  double waste;  // outputs computed for each that is kept
};

VotingPatch best_patch(const RankWindow& window, const VolumeStack& stack) {
  std::optional<VotingPatch> best;
  for (Index x = 32; x >= 1; x /= 2) {
    for (Index y = 32 / x; y >= 1; y /= 2) {
      VotingPatch patch{{32 / x / y, y, x}, 1, 1};
      for (size_t axis = 0; axis < 3; ++axis) {
        patch.groups *= patch.extent[axis] + window.footprint.size[axis] - 1;
        patch.waste *= static_cast<double>(divide_up(stack.size[axis], patch.extent[axis]) * patch.extent[axis]) /
                       static_cast<double>(stack.size[axis]);
      }
      patch.groups = divide_up(patch.groups, 32);
      if (!best || static_cast<double>(patch.groups) * patch.waste < static_cast<double>(best->groups) * best->waste)
        best = patch;
    }
  }
  return *best;
}

class RankFilter final : public KeyFilter {
 public:
  explicit RankFilter(const RankWindow& window) : window_(window) {}

  [[nodiscard]] Zyx reach() const override { return window_.footprint.before; }

  [[nodiscard]] std::string refusal(const Variant& variant, const KeyStack& in) const override {
    if (variant.is(Ranking::kVotes) && !voting_patch(in)) return "the window is too large";
    if (!variant.is(Ranking::kNetwork)) return {};
    if (in.keying.bits > 32) return "it takes values of up to 32 bits";
    const NetworkWindow tiled{window_.footprint.size};
    const bool fits = network_size(window_.count, window_.rank) > 0 &&
                      (!variant.on_gpu() || tiled.size.z * tiled.tile_rows() <= NetworkWindow::kMostLines);
    return fits ? "" : "the window is too large";
  }

  // In the flops that would take as long.
  [[nodiscard]] Cost cost(const Variant& variant, const KeyStack& in) const override {
    const auto elements = static_cast<double>(in.shape.elements());
    const double bits = in.keying.bits;
    double each = 200 * bits * static_cast<double>(window_.count);
    if (variant.is(Ranking::kNetwork)) {
      const double values = network_size(window_.count, window_.rank);
      const double idle = variant.on_gpu() ? std::max(1.0, 32 / static_cast<double>(in.shape.size.y)) : 1;
      each = values * std::sqrt(values) * (bits <= 16 ? 4 : 8) * idle * (variant.on_gpu() ? 1 : 0.3);
    } else if (variant.is(Ranking::kVotes)) {
      const VotingPatch patch = voting_patch(in).value_or(VotingPatch());
      each = (patch.groups > 32 || bits == 64 ? 80 : 20) * bits * static_cast<double>(patch.groups + 2) * patch.waste;
    } else if (variant.is(Ranking::kSliding)) {
      each =
          2000 + 100 * bits + 300 * static_cast<double>(window_.count) / static_cast<double>(window_.footprint.size.x);
    }
    return {elements * bits / 4, elements * each};
  }

  [[nodiscard]] KeyStep prepare(const Variant& variant, const KeyStack& in, const Workspace& place) const override {
    if (!variant.on_gpu()) return (variant.is(Ranking::kNetwork) ? plan_cpu_network : plan_sliding_ranks)(window_, in);
    if constexpr (kWithCuda) {
      if (variant.is(Ranking::kNetwork)) return plan_gpu_network(window_, in);
      if (variant.is(Ranking::kVotes)) return plan_votes(window_, in, voting_patch(in)->extent, place);
    }
    return [this, in, offsets = place.constants(window_.footprint.offsets())](const void* keys, void* out,
                                                                              const Workspace& where) {
      RankByBisection plain{in, offsets.get(), window_.count, window_.rank, out};
      plain.in.keys = keys;
      for_each(where, in.shape.elements(), plain);
    };
  }

  [[nodiscard]] PlainField reference(const PlainField& input, const Workers& workers) const override {
    return input.ranked(window_.footprint, window_.rank, workers);
  }

 private:
  // Whether there is one does not depend on the stack's shape, so all tiles agree.
  [[nodiscard]] std::optional<VotingPatch> voting_patch(const KeyStack& in) const {
    for (const VolumeStack& stack : {in.shape, VolumeStack{1, {32, 32, 32}}}) {
      if (const VotingPatch patch = best_patch(window_, stack); padded_groups(patch.groups, in.keying.bits) > 0)
        return patch;
    }
    return std::nullopt;
  }

  RankWindow window_;
};

class Median final : public Operation {
 public:
  void declare(Options& options) override {
    window_.declare(options);
    options.value("--percentile", "P", percentile_, parse_real,
                  "Take this percentile of each window, from 0 to 100. Default: 50.");
    options.choice("--border", border_, border_choices(), "What lies past the edges, by SciPy's names.");
    options.value("--fill", "V", fill_, parse_real, "The value past the edges under --border constant. Default: 0.");
    declare_space_axes(options, axes_);
  }

  void resolve(const Loader& /*load*/) override {
    window_.require_one();
    if (percentile_ < 0 || percentile_ > 100) refuse("--percentile is {}, but must be from 0 to 100.", percentile_);
    if (fill_ && border_ != Border::kConstant) refuse("--fill needs --border constant.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const Spec& input = request.inputs[0];
    const Space space(input, request.names[0], axes_);
    const Footprint footprint = window_.for_input(input, space);
    require_listable(footprint);
    const Index count = footprint.count();
    const Index rank = std::min(static_cast<Index>(static_cast<double>(count) * percentile_ / 100), count - 1);
    const double fill =
        visit(input.dtype, [&]<class T>(T) { return convert<Complex<double>>(convert<T>(fill_.value_or(0))).re; });
    if (!is_floating(input.dtype) && fill != fill_.value_or(0))
      refuse("{} is {}, which cannot hold --fill {}.", request.names[0], name_of(input.dtype), *fill_);
    return filter_windows(request, space, std::make_shared<RankFilter>(RankWindow{footprint, count, rank}), border_,
                          fill);
  }

 private:
  FootprintOptions window_;
  double percentile_ = 50;
  Border border_ = Border::kReflect;
  std::optional<double> fill_;
  std::vector<AxisName> axes_;
};

}  // namespace

Declaration declare_median() {
  return {
      .name = "median",
      .summary = "Replace each element by the median of its neighbours, as scipy.ndimage.median_filter does.",
      .inputs = {"A"},
      .variants =
          {Variant{"network", Backend::kKernel, "a fixed sequence of comparisons, for up to 49 elements", 0.7}.by(
               Ranking::kNetwork),
           Variant{"votes", Backend::kKernel, "a warp settles 32 results bit by bit", 0.7}.by(Ranking::kVotes),
           Variant{"bisection", Backend::kKernel, "a thread per element, counting", 0.7}.by(Ranking::kBisection),
           Variant{"vectors", Backend::kCpu, "the same comparisons as network, on all threads", 0.5}.by(
               Ranking::kNetwork),
           Variant{"sliding", Backend::kCpu, "sorts a block once, and slides over its ranks", 0.5}.by(
               Ranking::kSliding)},
      .examples = {"median data/scene.png --size 5 -o smooth.png",
                   "median data/scene.png --radius 6 --percentile 20 -o darker.png"},
      .bench = {{64, 256, 1024, 4096}, {"uniform --shape {n}x{n}"}, "--size 5"},
      .keeps_looks = true,
      .make = make_operation<Median>,
  };
}

}  // namespace gpukit
