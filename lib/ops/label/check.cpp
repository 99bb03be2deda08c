// Plain labels must be those of flooding. A watershed's borders depend on how ties are broken, so its parts are held to
// what does not: each is connected, lies within one object, and holds one of the seeds that lowering a water level
// finds.
#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "lib/image/volumes/plain_masks.hpp"
#include "lib/ops/label/label.hpp"

namespace gpukit {
namespace {

// The first element of each region, of which the first has the number 1.
std::vector<Index> firsts_of(const std::vector<Index>& regions) {
  std::vector<Index> firsts(static_cast<size_t>(std::ranges::max(regions)));
  for (Index i = std::ssize(regions); i-- > 0;) {
    if (regions[i] > 0) firsts[regions[i] - 1] = i;
  }
  return firsts;
}

// The places of those regions, with the first volume's first. Volumes may be interleaved, as channels are.
std::vector<Index> by_volume(const std::vector<Index>& firsts, const PlainGrid& grid) {
  std::vector<Index> order(firsts.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](Index region) { return grid.origin_of(firsts[region]); });
  return order;
}

// The label that each region should get: 0 if it is left out.
std::vector<Index> labels_due(const std::vector<Index>& regions, const PlainGrid& grid, const Shape& shape,
                              const Labelling& labelling) {
  const std::vector<Index> firsts = firsts_of(regions);
  std::vector<Index> sizes(firsts.size() + 1);
  std::vector<bool> touches(sizes.size());
  for (Index i = 0; i < grid.count(); ++i) {
    ++sizes[regions[i]];
    for (const size_t axis : labelling.border_axes) {
      if (grid.position(i, axis) == 0 || grid.position(i, axis) + 1 == shape[axis]) touches[regions[i]] = true;
    }
  }
  std::vector<Index> labels(sizes.size(), labelling.fills_holes ? 1 : 0);
  std::map<Shape, Index> counts;  // by time and channel
  for (const Index region : by_volume(firsts, grid)) {
    Shape series;
    for (size_t axis = 0, other = 0; axis < shape.size(); ++axis) {
      if (std::ranges::count(labelling.space.axes, axis) == 0 && labelling.other_axes[other++].second)
        series.push_back(grid.position(firsts[region], axis));
    }
    const bool kept = !touches[region + 1] && sizes[region + 1] >= labelling.min_size;
    labels[region + 1] = !kept ? 0 : labelling.fills_holes ? 1 : ++counts[series];
  }
  return labels;
}

// The peaks that stand at least `depth` above the pass to a higher one, and each object's highest.
std::vector<Index> plain_peaks(const PlainGrid& grid, const std::vector<Index>& objects,
                               const std::vector<double>& distances, double depth) {
  const auto height = [&](Index i) { return double{static_cast<float>(distances[i])}; };
  std::vector<Index> order;
  for (Index i = 0; i < grid.count(); ++i) {
    if (objects[i] > 0) order.push_back(i);
  }
  std::ranges::stable_sort(order, std::greater(), height);
  std::vector<Index> towards_peak(objects.size(), -1);  // -1 while it is under water
  const auto peak_of = [&](Index i) {
    while (towards_peak[i] != i) i = towards_peak[i] = towards_peak[towards_peak[i]];
    return i;
  };
  std::vector<Index> peaks;
  for (const Index i : order) {
    towards_peak[i] = i;
    grid.for_neighbours(i, 3, [&](Index other) {
      if (towards_peak[other] < 0 || objects[other] != objects[i] || peak_of(other) == peak_of(i)) return;
      Index higher = peak_of(other);
      Index lower = peak_of(i);
      if (height(higher) < height(lower)) std::swap(higher, lower);
      if (height(lower) - height(i) >= depth) peaks.push_back(lower);
      towards_peak[lower] = higher;
    });
  }
  std::ranges::copy_if(order, std::back_inserter(peaks), [&](Index i) { return towards_peak[i] == i; });
  return peaks;
}

// `parts` are the result's connected regions. Without --min-size and --clear-border they cover the objects.
Index faults_of_parts(Inputs originals, const std::vector<Index>& objects, const std::vector<Index>& parts,
                      const PlainGrid& grid, const Labelling& labelling, const Workers& workers) {
  const std::vector<Index> firsts = firsts_of(parts);
  const bool all_kept = labelling.min_size <= 1 && labelling.border_axes.empty();
  Index faults = 0;
  for (Index i = 0; i < grid.count(); ++i)
    faults +=
        (parts[i] > 0 ? objects[i] == 0 || objects[i] != objects[firsts[parts[i] - 1]] : objects[i] > 0 && all_kept);
  std::vector<std::set<double>> seeds(firsts.size() + 1);  // of each part
  std::set<Index> seeded_objects;
  const auto plant = [&](Index i, double seed) {
    seeds[parts[i]].insert(seed);
    seeded_objects.insert(objects[i]);
  };
  if (labelling.depth) {
    for (const Index peak : plain_peaks(grid, objects, grid.distances(*originals[0], workers), *labelling.depth))
      plant(peak, static_cast<double>(peak));
  }
  for (Index i = 0; labelling.seeded && i < grid.count(); ++i) {
    if (originals[1]->at(i).re != 0) plant(i, originals[1]->at(i).re);
  }
  for (size_t part = 1; part < seeds.size(); ++part)
    faults += seeds[part].size() == seeded_objects.count(objects[firsts[part - 1]]) ? 0 : 1;
  return faults;
}

}  // namespace

std::vector<Index> flooded_objects(const Array& mask, const Labelling& labelling) {
  const PlainGrid grid(mask.shape(), labelling.space);
  std::vector<Index> regions =
      grid.regions([&](Index i) { return is_foreground(mask.at(i).re) != labelling.fills_holes ? 1.0 : 0.0; },
                   labelling.connectivity);
  const std::vector<Index> order = by_volume(firsts_of(regions), grid);
  std::vector<Index> renumbered(order.size() + 1);
  for (Index place = 0; place < std::ssize(order); ++place) renumbered[order[place] + 1] = place + 1;
  for (Index& region : regions) region = renumbered[region];
  return regions;
}

Check LabelProblem::check(Inputs originals, const Array& result, const Workers& workers) const {
  const PlainGrid grid(result.shape(), labelling_.space);
  std::vector<Index> regions = flooded_objects(*originals[0], labelling_);
  Index faults = 0;
  if (labelling_.splits()) {
    const std::vector<Index> objects =
        std::exchange(regions, grid.regions([&](Index i) { return result.at(i).re; }, 3));
    faults = faults_of_parts(originals, objects, regions, grid, labelling_, workers);
  }
  const std::vector<Index> labels = labels_due(regions, grid, result.shape(), labelling_);
  for (Index i = 0; i < grid.count(); ++i) faults += result.at(i).re == static_cast<double>(labels[regions[i]]) ? 0 : 1;
  return {static_cast<double>(faults), 0};
}

}  // namespace gpukit
