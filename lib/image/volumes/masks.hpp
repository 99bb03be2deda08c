// What is computed from the runs of a mask: its objects, and each element's distance to the background.
#pragma once

#include "kernels/label/objects.hpp"
#include "lib/image/volumes/space.hpp"

namespace gpukit {

// The runs of the elements that are neither zero nor NaN or, with `zeros`, of the rest. All in the workspace's place.
class PackedMask {
 public:
  PackedMask(Elements values, const VolumeStack& shape, bool zeros, const Workspace& place);

  // For the worst mask, which has a run for every second element.
  static Index most_runs(const VolumeStack& shape) { return shape.rows() * divide_up(shape.size.x, 2); }
  static Index bytes_for(const VolumeStack& shape) { return 17 * RunMask{shape}.words(); }

  [[nodiscard]] const RunMask& runs() const { return runs_; }
  [[nodiscard]] Index count() const { return count_; }

 private:
  RunMask runs_;
  std::shared_ptr<Word64> bits_;
  std::shared_ptr<Index> earlier_;
  Index count_;
};

// Connected objects. They count from 0, in the order of their first elements, on through all volumes.
class MaskObjects {
 public:
  static constexpr Index kMostRuns = INT32_MAX;

  MaskObjects(PackedMask runs, int connectivity, const Workspace& place);

  static Index bytes_for(const VolumeStack& shape) {
    return PackedMask::bytes_for(shape) + 13 * PackedMask::most_runs(shape);
  }

  [[nodiscard]] Index count() const { return count_; }
  [[nodiscard]] std::vector<ObjectFacts> describe(const FactCollector::Faces& faces) const;

  // See PaintObjects. `numbers` may be empty.
  void paint(const std::vector<std::int32_t>& numbers, bool as_mask, Zyx corner, Zyx extent, void* out) const;

 private:
  PackedMask runs_;
  const Workspace& place_;
  std::shared_ptr<Index> objects_;  // of each run
  Index count_;
};

// To the nearest zero of the same volume; infinite if it has none.
void find_distances(Elements values, const VolumeStack& shape, const std::array<double, 3>& spacing, float* out,
                    const Workspace& place);
Cost cost_of_distances(const VolumeStack& shape, bool on_gpu);

}  // namespace gpukit
