#include "lib/ops/mandelbrot/scene.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpukit {
namespace {

struct Census {
  std::vector<double> counts;  // of those that escaped, sorted
  double open = 0;             // neither escaped nor trapped

  explicit Census(const std::vector<Escape>& escapes) {
    for (const Escape& escape : escapes) {
      if (escape.count > 0) counts.push_back(escape.count);
      open += escape.count == 0 && !escape.trapped ? 1 : 0;
    }
    std::ranges::sort(counts);
  }

  [[nodiscard]] double quantile(double share) const {
    return counts.empty() ? 0 : counts[static_cast<size_t>(share * static_cast<double>(counts.size() - 1))];
  }

  // Hardly any point is open, or hardly any escaped in the latter half of the way from the first escape to the limit.
  [[nodiscard]] bool complete(double limit) const {
    return open <= 1 || (counts.size() > 8 && 2 * quantile(0.998) < limit + quantile(0));
  }
};

}  // namespace

void Drift::follow(const std::array<double, 3>& own, double own_log_zoom) {
  constexpr double kLag = 0.075;  // in powers of ten: a quarter of a doubling
  const double step = log_zoom ? std::abs(own_log_zoom - *log_zoom) : HUGE_VAL;
  for (size_t i = 0; i < counts.size(); ++i) counts.at(i) = std::lerp(own.at(i), counts.at(i), std::exp(-step / kLag));
  log_zoom = own_log_zoom;
}

void Scene::survey(const Workspace& host) {
  constexpr Index kSide = 40;
  const auto use_limit = [&](double limit) {
    view.iterations = static_cast<std::uint32_t>(limit);
    std::vector<std::shared_ptr<void>> none;
    if (orbits) view.reference = tables.emplace(*orbits, view, accuracy, host).placed(host, none);
  };
  const bool given = view.iterations > 0;
  const double least = 2000 + 200 * std::max(zoom.log10(), 0.0);
  const double most = std::min<double>(orbits ? 2000 * least : 100 * least, kMostPerturbedIterations);
  use_limit(given ? view.iterations : least);
  if (given && !view.coloured) return;

  Census census(probe_on_cpu(view, kSide, host.workers));
  while (!given && !census.complete(view.iterations) && 2.0 * view.iterations < most) {
    use_limit(2.0 * view.iterations);
    census = Census(probe_on_cpu(view, kSide, host.workers));
  }
  // Pixels are far more, so some take far longer than any of these points.
  const double ample = std::min(census.quantile(0) + 8 * (census.quantile(0.99) - census.quantile(0)), most);
  if (!given && ample > view.iterations) use_limit(ample);

  // The colours go by the final limit, so that a picture comes out the same when that is given.
  if (!given && view.coloured && census.open > 0) census = Census(probe_on_cpu(view, kSide, host.workers));
  if (given && census.counts.empty() && census.open > 0)
    host.log->note(
        fmt::format("none of {} points across the view escapes in {} iterations. If the picture is black, raise "
                    "--iterations or leave it out.",
                    kSide * kSide, view.iterations));
  if (!census.counts.empty())
    drift->follow({census.quantile(0), census.quantile(0.5), census.quantile(0.97)}, zoom.log10());
  const auto [first, middle, late] = drift->counts;
  view.lowest = first - 1;
  view.spread = static_cast<float>(2 + middle - view.lowest);
  view.pace = static_cast<float>(0.85 / std::log1p((40 + late - view.lowest) / view.spread));
}

}  // namespace gpukit
