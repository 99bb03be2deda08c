#include "lib/primitives/scan.hpp"

#include "kernels/common/scan.hpp"
#include "lib/device/for_each.hpp"

namespace gpukit {

Index exclusive_scan(Index* values, Index count, const Workspace& workspace) {
  if (count <= 4096) {
    std::vector<Index> few = workspace.fetch(values, count);
    Index sum = 0;
    for (Index& value : few) {
      const Index own = value;
      value = sum;
      sum += own;
    }
    workspace.put(values, few.data(), count * Index{sizeof(Index)});
    return sum;
  }
  const Index length = workspace.card != nullptr ? 8 : 4096;
  const Index stretches = divide_up(count, length);
  const auto totals = workspace.scratch<Index>(stretches);
  for_each(workspace, stretches, ScanStretch{values, count, length, totals.get(), nullptr}, grain_for(length));
  const Index sum = exclusive_scan(totals.get(), stretches, workspace);
  for_each(workspace, stretches, ScanStretch{values, count, length, nullptr, totals.get()}, grain_for(length));
  workspace.wait();
  return sum;
}

}  // namespace gpukit
