#include "lib/ops/find/find.hpp"

#include <algorithm>

#include "lib/image/correlation/correlation.hpp"
#include "lib/image/picture.hpp"
#include "lib/model/operation.hpp"
#include "lib/ops/find/in_planes.hpp"

namespace gpukit {
namespace {

Index channels_of(const Spec& picture) { return picture.rank() == 3 ? picture.shape[2] : 1; }

class Find final : public Operation {
 public:
  void declare(Options& options) override {
    options.choice("--method", method_,
                   Choices<FindMethod>{{"exact", FindMethod::kExact}, {"ncc", FindMethod::kCorrelation}},
                   "exact looks for equal pixels. ncc looks for similar ones, by the normalised cross-correlation of "
                   "brightness. Default: exact; ncc with --threshold.");
    options.value("--threshold", "V", threshold_, parse_real,
                  "The least correlation of a match, from -1 to 1. Default: 0.8.");
    options.count("--common", settings_.run_length, 1, kLongestSide,
                  "List the runs of N pixels in a row that both pictures hold, as xa ya xb yb.");
    options.flag("--unique", settings_.unique, "With --common, keep the runs that occur once in each.");
    options.count("--limit", settings_.limit, 1, 100000000, "The most matches to give. Default: 1000.");
  }

  void resolve(const Loader& /*load*/) override {
    const bool common = settings_.run_length > 0;
    settings_.method =
        common ? FindMethod::kCommon : method_.value_or(threshold_ ? FindMethod::kCorrelation : FindMethod::kExact);
    settings_.threshold = threshold_.value_or(settings_.threshold);
    if (common && method_ == FindMethod::kCorrelation)
      refuse("--common compares exactly, so --method ncc does not apply.");
    if (threshold_ && settings_.method != FindMethod::kCorrelation) refuse("--threshold needs --method ncc.");
    if (std::abs(settings_.threshold) > 1) refuse("--threshold is a correlation, from -1 to 1.");
    if (settings_.unique && !common) refuse("--unique needs --common.");
  }

  [[nodiscard]] std::unique_ptr<Problem> infer(const Request& request) const override {
    return find_in_planes(request, [this](const Request& plane) { return infer_plane(plane); });
  }

 private:
  [[nodiscard]] std::unique_ptr<Problem> infer_plane(const Request& request) const {
    const bool common = settings_.method == FindMethod::kCommon;
    for (size_t i = 0; i < 2; ++i) {
      require_picture(request, i);
      const Spec& input = request.inputs[i];
      if (channels_of(input) > 4) refuse("{}, but a picture has at most 4 channels.", request.describe_input(i));
      if (input.shape[1] < settings_.run_length)
        refuse("{}, so it has no run of {} pixels.", request.describe_input(i), settings_.run_length);
      if (common && input.shape[0] * input.shape[1] > INT32_MAX / 2)
        refuse("{}, but --common takes at most 2^30 pixels.", request.describe_input(i));
    }
    if (!common && (request.inputs[0].shape[0] > request.inputs[1].shape[0] ||
                    request.inputs[0].shape[1] > request.inputs[1].shape[1]))
      refuse("{} and {}, so the first cannot lie in the second. The picture to look for comes first.",
             request.describe_input(0), request.describe_input(1));
    FindSettings settings = settings_;
    settings.draw = request.wanted.to_picture;
    return std::make_unique<FindProblem>(request, settings);
  }

  FindSettings settings_;
  std::optional<FindMethod> method_;
  std::optional<double> threshold_;
};

enum class Searching : std::uint8_t { kEither, kHashes, kDirect };

bool by_transform(const Variant& variant) { return !variant.is(Searching::kDirect); }

}  // namespace

FindProblem::FindProblem(const Request& request, const FindSettings& settings) : settings_(settings) {
  for (const Spec& input : request.inputs) inputs.push_back({input.dtype, input.shape, std::nullopt, input.metadata});
  length_varies = !settings.draw && !settings.padded;
  const bool common = settings.method == FindMethod::kCommon;
  if (!settings.draw) {
    Index most = common ? settings.limit : std::min(settings.limit, positions_down() * positions_across());
    if (settings.partial && settings.method == FindMethod::kCorrelation)
      most = divide_up(positions_down(), cell_height()) * divide_up(positions_across(), cell_width());
    output = {common ? DType::kInt64 : DType::kFloat64, {most, common ? 4 : 3}};
    return;
  }
  const Spec& scene = inputs[1];
  output = {sample_spec(scene, false).dtype, {scene.shape[0], scene.shape[1], 3}};
  output->metadata = {.dims = "YXC",
                      .geometry = {.resolution = scene.metadata.geometry.resolution},
                      .levels = scene.metadata.levels,
                      .colours = scene.metadata.colours};
}

Pixels FindProblem::pixels(Inputs arrays, size_t index) const {
  const Index own = channels_of(inputs[index]);
  const Index other = channels_of(inputs[1 - index]);
  const bool alpha = own % 2 == 0 && other % 2 == 0;
  const bool shallower = inputs[index].metadata.levels.depth == DType::kUint8 &&
                         inputs[1 - index].metadata.levels.depth == DType::kUint16 && inputs[0].metadata.picture() &&
                         inputs[1].metadata.picture();
  return {{arrays[index]->data(), arrays[index]->dtype()},
          inputs[index].shape[1],
          own,
          (std::max(own, other) < 3 ? 1 : 3) + (alpha ? 1 : 0),
          own < 3,
          alpha,
          shallower ? 257.0 : 1.0};
}

Index FindProblem::band_rows() const {
  constexpr Index kPixels = Index{1} << 22;
  const Index rows = std::max(4 * height(), kPixels / inputs[1].shape[1]);
  return std::min(positions_down(), divide_up(rows, cell_height()) * cell_height());
}

std::vector<Match> FindProblem::matches_in(const Array& list) const {
  std::vector<Match> matches;
  for (Index row = 0; row < list.shape()[0]; ++row) {
    const auto whole = [&](Index column) { return convert<Index>(list.at(row * list.shape()[1] + column).re); };
    if (whole(0) < 0) break;
    matches.push_back(settings_.method == FindMethod::kCommon ? Match{whole(2), whole(3), 1, whole(0), whole(1)}
                                                              : Match{whole(0), whole(1), list.at(3 * row + 2).re});
  }
  return matches;
}

std::string FindProblem::refusal(const Variant& variant) const {
  const bool correlates = settings_.method == FindMethod::kCorrelation;
  if (!variant.on_gpu() || correlates == !variant.is(Searching::kHashes)) return "";
  return correlates ? "it finds only equal pixels" : "it is for --method ncc";
}

Cost FindProblem::cost(const Variant& variant) const {
  const auto pixels = static_cast<double>(inputs[1].shape[0] * inputs[1].shape[1]);
  if (settings_.method == FindMethod::kCommon) {
    const Index all = inputs[0].shape[0] * inputs[0].shape[1] + inputs[1].shape[0] * inputs[1].shape[1];
    return {200 * static_cast<double>(all), 1000 * static_cast<double>(all), 10, 30 * all};
  }
  const Index band = (band_rows() + height()) * inputs[1].shape[1];
  if (settings_.method == FindMethod::kExact) return {50 * pixels, 1000 * pixels, 20, 17 * band};
  const Cost sums = correlation_cost({DType::kFloat64,
                                      {inputs[1].shape[0], inputs[1].shape[1]},
                                      {positions_down(), positions_across()},
                                      {height(), width()},
                                      {0, 0}},
                                     by_transform(variant) ? Summing::kSpectral : Summing::kDirect, variant.on_gpu());
  return {sums.bytes + 150 * pixels, sums.flops + 200 * pixels, sums.launches + 20,
          std::min(sums.scratch, 100 * band) + 66 * band};
}

Step FindProblem::prepare(const Variant& variant, const Workspace& /*workspace*/) const {
  return [this, transform = by_transform(variant)](const Run& run) {
    const Index shares = std::ssize(run.other_cards) + 1;
    std::vector<std::vector<Match>> parts(static_cast<size_t>(shares));
    run.workspace.workers.with_threads(static_cast<int>(shares)).for_ranges(shares, 1, [&](Index share, Index /*end*/) {
      const OtherCard* const other = share == 0 ? nullptr : &run.other_cards[share - 1];
      const Search search{*this, other != nullptr ? other->inputs : run.inputs,
                          other != nullptr ? other->workspace : run.workspace, share, shares};
      parts[share] = settings_.method == FindMethod::kExact    ? find_exact(search)
                     : settings_.method == FindMethod::kCommon ? find_common(search)
                                                               : find_peaks(search, transform);
    });
    std::vector<Match> matches;
    for (const auto& part : parts) matches.insert(matches.end(), part.begin(), part.end());
    report(std::move(matches), run);
  };
}

void FindProblem::report(std::vector<Match> matches, const Run& run) const {
  std::ranges::sort(matches, {}, rank_of);
  if (settings_.method == FindMethod::kCorrelation && !settings_.partial) matches = separate_peaks(matches, *this);
  const Index most = settings_.draw ? settings_.limit : output->shape[0];
  const bool more = std::ssize(matches) > most;
  const bool common = settings_.method == FindMethod::kCommon;
  if (more) matches.resize(static_cast<size_t>(most));
  Rows rows{common ? std::vector<std::string>{"xa", "ya", "xb", "yb"} : std::vector<std::string>{"x", "y", "score"}};
  for (const Match& match : matches) {
    if (common) rows.values.insert(rows.values.end(), {static_cast<double>(match.xa), static_cast<double>(match.ya)});
    rows.values.insert(rows.values.end(), {static_cast<double>(match.x), static_cast<double>(match.y)});
    if (!common) rows.values.push_back(match.score);
  }
  run.result.facts = {{"matches", rows}, {"limited", more}};
  // A fold ends on the host, wherever its tiles were searched. They have said where.
  if (!run.inputs.empty())
    run.result.facts.emplace_back("devices",
                                  Index{run.workspace.card != nullptr ? std::ssize(run.other_cards) + 1 : 0});
  if (matches.empty() && !settings_.partial) {
    if (common)
      fail(ErrorKind::kAnswer, "{} and {} share no such run of {} pixels.", run.names[0], run.names[1], width());
    fail(ErrorKind::kAnswer, "{} was not found in {}. {}", run.names[0], run.names[1],
         settings_.method == FindMethod::kExact ? "--method ncc finds near matches." : "Try a lower --threshold.");
  }
  if (settings_.draw) return draw_matches(matches, *this, run);
  if (length_varies) run.output.spec.shape[0] = std::ssize(matches);
  rows.values.resize(static_cast<size_t>(run.output.spec.stored()), -1);
  const std::vector<Index> whole(rows.values.begin(), rows.values.end());
  run.workspace.put(run.output.data(), common ? static_cast<const void*>(whole.data()) : rows.values.data(),
                    run.output.spec.bytes());
}

Declaration declare_find() {
  return {
      .name = "find",
      .summary =
          "Find picture A in picture B, and list each match's top left corner (x, y) and score. If -o is a picture, "
          "draw the matches.",
      .inputs = {"A", "B"},
      .variants = {Variant{"hashes", Backend::kKernel, "rolling hashes, for exact matches and --common", 0.2}.by(
                       Searching::kHashes),
                   Variant{"direct", Backend::kKernel, "correlation by direct sums, for a small A", 0.3}.by(
                       Searching::kDirect),
                   {"cufft", Backend::kLibrary, "correlation by the spectra of tiles", 0.5, Library::kCufft},
                   {"threaded", Backend::kCpu, "hashes or spectra, on all threads", 0.3}},
      .examples = {"find data/detail.png data/scene.png",
                   "find data/detail.png data/scene.png --method ncc -o found.png",
                   "find data/detail.png data/scene.png --common 40 --limit 5"},
      .bench = {{256, 1024, 4096}, {"uniform --shape 16x16", "uniform --shape {n}x{n}"}, "--threshold 0"},
      .hints = {.takes_devices = true},
      .make = make_operation<Find>,
  };
}

}  // namespace gpukit
