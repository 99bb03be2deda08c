// Searches for equal pixels. Rolling hashes name the candidates, and each one that is reported has been compared.
#include <algorithm>
#include <bit>
#include <unordered_map>

#include "lib/ops/find/find.hpp"

namespace gpukit {
namespace {

constexpr Hash kAlong{0x0f3c9a71d25be84d};
constexpr Hash kDown{0x1b6e07c5a9d4f233};

Hash power_of(Hash base, Index exponent) {
  Hash power{1};
  for (; exponent > 0; exponent /= 2, base = base * base) power = exponent % 2 == 1 ? power * base : power;
  return power;
}

// Of each run of `window` pixels in `rows` rows from `top` on.
std::shared_ptr<Hash> hash_runs(Pixels pixels, Index top, Index rows, Index window, const Workspace& workspace) {
  pixels.samples.data = static_cast<const std::byte*>(pixels.samples.data) +
                        top * pixels.width * pixels.channels * size_of(pixels.samples.type);
  auto hashes = workspace.scratch<Hash>(rows * (pixels.width - window + 1));
  slide_along(workspace, PixelKeys{pixels}, rows, pixels.width, window, kAlong, power_of(kAlong, window), hashes.get());
  return hashes;
}

std::shared_ptr<Hash> hash_rectangles(const Search& search, size_t input, Index top, Index rows) {
  const Workspace& workspace = search.workspace;
  const Pixels pixels = search.problem.pixels(search.inputs, input);
  const Index height = search.problem.height();
  const Index across = pixels.width - search.problem.width() + 1;
  const auto runs = hash_runs(pixels, top, rows + height - 1, search.problem.width(), workspace);
  auto hashes = workspace.scratch<Hash>(rows * across);
  slide_down(workspace, SumsOf<PixelKeys>{runs.get()}, rows + height - 1, across, height, kDown,
             power_of(kDown, height), hashes.get());
  if (workspace.card != nullptr) workspace.stream->synchronize();  // `runs` ends here
  return hashes;
}

// Gathers candidates, and compares them a batch at a time, until there are enough matches.
class Confirmer {
 public:
  explicit Confirmer(const Search& search) : search_(search) {}

  [[nodiscard]] Index wanted() const { return search_.problem.settings().limit + 1 - std::ssize(matches_); }

  void add(const Match& candidate) {
    candidates_.push_back(candidate);
    if (std::ssize(candidates_) >= wanted()) flush();
  }

  std::vector<Match> finish() {
    flush();
    return std::move(matches_);
  }

 private:
  void flush() {
    if (candidates_.empty()) return;
    const FindProblem& problem = search_.problem;
    const Workspace& workspace = search_.workspace;
    const Pixels a = problem.pixels(search_.inputs, 0);
    const Pixels b = problem.pixels(search_.inputs, 1);
    std::vector<Pairing> pairings;
    for (const Match& match : candidates_)
      pairings.push_back({match.ya * a.width + match.xa, match.y * b.width + match.x});
    const auto placed = workspace.constants(pairings);
    const auto differs = workspace.constants(std::vector<std::uint8_t>(pairings.size()));
    for_each(workspace, std::ssize(pairings) * problem.height(),
             Confirm{a, b, problem.height(), problem.width(), placed.get(), differs.get()}, grain_for(problem.width()));
    const auto refuted = workspace.fetch(differs.get(), std::ssize(pairings));
    for (size_t i = 0; i < refuted.size(); ++i) {
      if (refuted[i] == 0) matches_.push_back(candidates_[i]);
    }
    candidates_.clear();
  }

  const Search& search_;
  std::vector<Match> candidates_;
  std::vector<Match> matches_;
};

}  // namespace

std::vector<Match> find_exact(const Search& search) {
  const FindProblem& problem = search.problem;
  const Index across = problem.positions_across();
  const auto wanted = hash_rectangles(search, 0, 0, 1);
  Confirmer confirmer(search);
  for (Index top = search.share * problem.band_rows(); top < problem.positions_down() && confirmer.wanted() > 0;
       top += search.shares * problem.band_rows()) {
    const Index count = std::min(problem.band_rows(), problem.positions_down() - top) * across;
    const auto hashes = hash_rectangles(search, 1, top, count / across);
    const auto marks = search.workspace.scratch<std::uint8_t>(count);
    for_each(search.workspace, count, MarkEqual{hashes.get(), wanted.get(), marks.get()});
    const auto marked = search.workspace.fetch(marks.get(), count);
    const std::string_view map(reinterpret_cast<const char*>(marked.data()), marked.size());
    for (size_t i = map.find('\1'); i != std::string_view::npos && confirmer.wanted() > 0; i = map.find('\1', i + 1))
      confirmer.add({static_cast<Index>(i) % across, top + static_cast<Index>(i) / across});
  }
  return confirmer.finish();
}

std::vector<Match> find_common(const Search& search) {
  const Workspace& workspace = search.workspace;
  const Index length = search.problem.width();
  const auto across = [&](size_t input) { return search.inputs[input]->shape()[1] - length + 1; };
  const auto runs = [&](size_t input) { return search.inputs[input]->shape()[0] * across(input); };
  const auto size = static_cast<Index>(std::bit_ceil(static_cast<std::uint64_t>(runs(0) + runs(0) / 4 + 1)));
  const auto keys = workspace.scratch<unsigned long long>(size);
  const auto seen = workspace.scratch<unsigned>(size);
  workspace.zero(keys.get(), size * Index{sizeof *keys});
  workspace.zero(seen.get(), size * Index{sizeof *seen});
  const RunTable table{keys.get(), seen.get(), size};
  std::array<std::shared_ptr<Hash>, 2> hashes;
  std::array<std::shared_ptr<std::uint32_t>, 2> slots;
  for (size_t input = 0; input < 2; ++input) {
    hashes.at(input) =
        hash_runs(search.problem.pixels(search.inputs, input), 0, search.inputs[input]->shape()[0], length, workspace);
    slots.at(input) = workspace.scratch<std::uint32_t>(runs(input));
    for_each(workspace, runs(input),
             EnterRuns{table, hashes.at(input).get(), input == 1, static_cast<unsigned>(search.share),
                       static_cast<unsigned>(search.shares), slots.at(input).get()});
  }
  const auto shared_slots = [&](size_t input) {
    for_each(workspace, runs(input), KeepShared{table, search.problem.settings().unique, slots.at(input).get()});
    return workspace.fetch(slots.at(input).get(), runs(input));
  };
  const std::vector<std::uint32_t> in_a = shared_slots(0);
  const std::vector<std::uint32_t> in_b = shared_slots(1);

  // Each shared run of A gives at least one pair, so only as many as are wanted need their places in B.
  Confirmer confirmer(search);
  for (Index next = 0; next < runs(0) && confirmer.wanted() > 0;) {
    std::vector<Index> chosen;
    std::unordered_map<std::uint32_t, std::vector<Index>> places;
    for (; next < runs(0) && std::ssize(chosen) < confirmer.wanted(); ++next) {
      if (in_a[next] == RunTable::kNone) continue;
      chosen.push_back(next);
      places[in_a[next]];
    }
    for (Index i = 0; i < runs(1) && !chosen.empty(); ++i) {
      const auto found = in_b[i] == RunTable::kNone ? places.end() : places.find(in_b[i]);
      if (found != places.end() && std::ssize(found->second) <= 2 * confirmer.wanted()) found->second.push_back(i);
    }
    for (const Index a : chosen) {
      for (const Index b : places[in_a[a]]) {
        if (confirmer.wanted() > 0) confirmer.add({b % across(1), b / across(1), 1, a % across(0), a / across(0)});
      }
    }
  }
  return confirmer.finish();
}

}  // namespace gpukit
