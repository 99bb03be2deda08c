#include "lib/ops/combine/combine.hpp"

#include <utility>

#include "lib/image/picture.hpp"
#include "lib/image/wide_integers.hpp"
#include "lib/ops/stack/join.hpp"
#include "lib/primitives/agreement.hpp"

namespace gpukit {
namespace {

// What all the frames share.
Metadata meaning_of_frames(const Request& request, bool stacked) {
  const Spec& first = request.inputs[0];
  IndexMap map = IndexMap::identity(first.shape);
  if (stacked) {
    map.axes.erase(map.axes.begin());
    map.first[0] = first.shape[0] == 1 ? 0 : NAN;
  }
  Metadata meaning = joined_metadata(request, map);
  meaning.rounds_to.reset();
  meaning.widened = false;
  return meaning;
}

void require_one_value_unit(const Request& request) {
  const auto has_unit = [](const Spec& input) { return !value_unit_of(input).empty(); };
  compare_inputs(request, has_unit, [&](size_t a, size_t b) {
    const std::string unit = value_unit_of(request.inputs[a]);
    const std::string other = value_unit_of(request.inputs[b]);
    if (unit != other)
      refuse("the values of {} are in '{}', but those of {} are in '{}'. Bring them to one unit with eval first.",
             request.names[a], excerpt(unit), request.names[b], excerpt(other));
  });
}

class Combine final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", settings_.method,
                   {{"mean", Combining::kMean},
                    {"median", Combining::kMedian},
                    {"sum", Combining::kSum},
                    {"min", Combining::kMin},
                    {"max", Combining::kMax},
                    {"sigma-clip", Combining::kSigmaClip}},
                   "sigma-clip drops the values far from the median, in five rounds, and takes the mean of the rest.");
    options.value("--sigma", "S", sigma_, parse_real,
                  "Where sigma-clip cuts, in standard deviations. Those are estimated from the median absolute "
                  "deviation. Default: 3.");
    options.flag("--normalize", settings_.normalise, "First divide each frame by its median, as for flat fields.");
  }

  Binding bind(std::vector<std::string> words, const Surroundings& around) override {
    if (words.empty() && around.previous == Surroundings::Previous::kNone)
      refuse("combine takes frames, a folder or a stack, as in: gpukit combine darks/ --method median -o dark.fits");
    if (words.size() == 1) as_folder_ = words[0] + (words[0].ends_with('/') ? "" : "/");
    return {std::move(words)};
  }

  void resolve(const Loader& /*load*/) override {
    if (!sigma_) return;
    if (settings_.method != Combining::kSigmaClip) refuse("--sigma needs --method sigma-clip.");
    if (*sigma_ <= 0) refuse("--sigma is {}, but it must be above 0.", *sigma_);
    settings_.sigma = *sigma_;
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    const DType common = joined_type(request);
    const FrameLayout layout = layout_of(request, common);
    require_common_rows(request);
    require_common_order(request, true);
    require_one_value_unit(request);
    const Combining method = settings_.method;
    // A sum of integers is exact in float64.
    const bool whole_sum = method == Combining::kSum && !is_floating(common) && !settings_.normalise;
    auto problem =
        std::make_unique<CombineProblem>(layout, settings_, whole_sum ? DType::kFloat64 : filtered_type(layout.sample));
    Metadata& meaning = problem->output->metadata = meaning_of_frames(request, layout.stacked);
    if (settings_.normalise || method == Combining::kSum) {
      meaning.levels = {};
      meaning.time_unit.clear();
      meaning.bands |= std::exchange(meaning.alpha, false);
      meaning.computed |= settings_.normalise;
    } else if ((method == Combining::kMin || method == Combining::kMax) && !is_long_integer(common)) {
      meaning.rounds_to =
          all_share(request, &Metadata::rounds_to) ? request.inputs[0].metadata.rounds_to.value_or(common) : common;
    }
    meaning.labels &= meaning.rounds_to.has_value();
    if (layout.stacked && layout.shape.size() == 1 && request.inputs[0].metadata.geometry.placement.header)
      problem->note = fmt::format("{}, so each of its rows is treated as a frame.", request.describe_input(0));
    return problem;
  }

 private:
  [[nodiscard]] FrameLayout layout_of(const Request& request, DType common) const {
    constexpr Index kMostFrames = Index{1} << 24;
    const Spec& first = request.inputs[0];
    for (size_t i = 0; i < request.inputs.size(); ++i) {
      require_samples(request, i);
      if (request.inputs[i].shape != first.shape)
        refuse("{} and {}, but all frames must have the same shape.", request.describe_input(0),
               request.describe_input(i));
    }
    const bool wide = is_double(promote_to_floating(common, common)) || request.wants_double();
    const DType sample = sample_spec({common}, wide).dtype;
    // A folder's only file is one frame, and not a stack.
    if (request.inputs.size() > 1 || (!as_folder_.empty() && request.names[0].starts_with(as_folder_)))
      return {sample, std::ssize(request.inputs), first.shape, false};
    if (first.metadata.picture())
      refuse("{} is one picture, but combine takes several, or a stack of them.", request.names[0]);
    if (first.shape[0] > kMostFrames)
      refuse("{}, but combine takes {} frames at most. Use: eval 'mean(x, axis=0)'", request.describe_input(0),
             kMostFrames);
    return {sample, first.shape[0], {first.shape.begin() + 1, first.shape.end()}, true};
  }

  CombineSettings settings_;
  std::optional<double> sigma_;
  std::string as_folder_;  // the only word, as it would begin the names of a folder's files
};

}  // namespace

Declaration declare_combine() {
  return {
      .name = "combine",
      .summary =
          "Combine many frames into one, leaving NaN out. Give several files, a folder, or one stack with its frames "
          "along the first axis.",
      .inputs = {"A"},
      .words = "A...",
      .variants = {{"elements", Backend::kKernel, "a thread per element, which it sorts in shared memory", 0.5},
                   {"runs", Backend::kCpu, "runs of elements on all threads, sorted in vector lanes", 0.5}},
      .examples = {"combine data/a.npy data/a.npy data/a.npy --method sigma-clip -o clean.npy",
                   "gen normal --shape 9x64x64 then combine --method median -o median.npy"},
      .bench = {{64, 256, 1024}, {"normal --shape 16x{n}x{n}"}, "--method sigma-clip"},
      .make = make_operation<Combine>,
  };
}

}  // namespace gpukit
