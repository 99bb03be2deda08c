#pragma once

#include "kernels/common/for_each.hpp"
#include "lib/core/config.hpp"
#include "lib/device/workspace.hpp"

namespace gpukit {

// Calls a portable function for each index, in the workspace's place. `grain` is how many are worth a CPU thread.
template <class Function>
void for_each(const Workspace& workspace, Index count, const Function& function, Index grain = kGrain) {
  if constexpr (kWithCuda) {
    if (workspace.card != nullptr) {
      launch_for_each(count, function, workspace.stream->handle());
      return;
    }
  }
  workspace.workers.for_ranges(count, grain, [&](Index begin, Index end) {
    const Function local = function;  // a copy that no store can alias
    call_each(local, begin, end, 1);
  });
}

}  // namespace gpukit
