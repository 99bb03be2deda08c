#include "lib/primitives/strided_copy.hpp"

#include <algorithm>

#include "lib/core/error.hpp"
#include "lib/device/for_each.hpp"

namespace gpukit {

// An element's bytes count as one more axis. Axes that adjoin on both sides are joined, and the last is then taken in
// the widest words that every address allows.
void copy_strided(const std::byte* from, std::byte* to, Index size, const std::vector<StridedCopy::Axis>& axes,
                  const Workspace& workspace) {
  std::vector<StridedCopy::Axis> joined{{size, 1, 1}};  // innermost first
  for (auto axis = axes.rbegin(); axis != axes.rend(); ++axis) {
    if (axis->extent == 0) return;
    StridedCopy::Axis& inner = joined.back();
    if (axis->list == nullptr &&
        (axis->extent == 1 || (inner.list == nullptr && axis->from * size == inner.from * inner.extent &&
                               axis->to * size == inner.to * inner.extent))) {
      inner.extent *= axis->extent;
    } else {
      joined.push_back({axis->extent, axis->from * size, axis->to * size, axis->list});
    }
  }
  if (joined.size() > kMaxRank + 1)
    refuse("this takes steps along more than {} axes at once. Do it in two stages.", kMaxRank);

  Index addresses = 16 | reinterpret_cast<Index>(from) | reinterpret_cast<Index>(to) | joined[0].extent;
  for (const auto& axis : std::span(joined).subspan(1)) addresses |= axis.from | axis.to;
  const Index word = addresses & -addresses;
  joined[0] = {joined[0].extent / word, word, word};
  if (joined[0].extent == 1 && joined.size() > 1) joined.erase(joined.begin());

  StridedCopy copy{from, to, static_cast<int>(word), 0};
  copy.run = workspace.card != nullptr ? 1 : 1024;
  Index rows = 1;
  for (auto axis = joined.rbegin(); axis != joined.rend(); ++axis) {
    copy.axes[copy.rank++] = {axis->extent, axis->from / word, axis->to / word, axis->list};
    if (axis + 1 != joined.rend()) rows *= axis->extent;
  }
  for_each(workspace, rows * copy.runs_in_row(), copy, grain_for(std::min(copy.run, joined[0].extent)));
}

}  // namespace gpukit
