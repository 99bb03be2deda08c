#include "lib/cuda/finite.hpp"

#include "kernels/common/finite.hpp"
#include "lib/core/error.hpp"

namespace gpukit::cuda {

void decline_unless_finite(const Array& array, const Workspace& workspace, std::string_view reason) {
  const auto flag = workspace.scratch<int>(1);
  workspace.zero(flag.get(), sizeof(int));
  launch_find_non_finite(array.dtype(), array.data(), array.spec.stored(), flag.get(), workspace.stream->handle());
  int found = 0;
  workspace.get(&found, flag.get(), sizeof found);
  if (found != 0) throw Declined(fmt::format("{} Use --backend kernel or cpu.", reason));
}

}  // namespace gpukit::cuda
