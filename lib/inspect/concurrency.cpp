#include "lib/inspect/concurrency.hpp"

#include "lib/core/error.hpp"
#include "lib/system/stopwatch.hpp"

namespace gpukit {

using Cell = Exercise::Cell;

Index count_overlapping_kernels(Index streams, const Workspace& workspace) {
  constexpr std::uint64_t kNanoseconds = 10'000'000;  // far longer than launching all of them takes
  const auto times = workspace.scratch<Cell>(streams);
  std::vector<ObjectPool<Stream>::Lease> leases(streams);
  for (auto& lease : leases) lease = workspace.card->lease_stream();
  for (const std::uint64_t length : {std::uint64_t{0}, kNanoseconds}) {
    for (Index i = 0; i < streams; ++i) leases[i]->exercise({Exercise::kSpin, 1, times.get() + i, length});
    for (const auto& lease : leases) lease->synchronize();
  }
  const std::vector<Cell> spans = workspace.fetch(times.get(), streams);
  Index most = 0;
  for (const Cell& one : spans)
    most = std::max(most, std::ranges::count_if(
                              spans, [&](const Cell& other) { return other.low <= one.low && one.low < other.high; }));
  return most;
}

Overlap measure_overlap(Direction direction, Index bytes, const Workspace& workspace) {
  const Buffer host = workspace.card->device().obtain_pinned(bytes, false);
  if (!host) fail(ErrorKind::kMemory, "the host's memory could not be pinned. Use a smaller --bytes.");
  const Buffer device = workspace.allocate_bytes(bytes);
  workspace.zero(device.get(), bytes);
  const Index cells = divide_up(bytes, sizeof(Cell));
  const auto arrays = workspace.scratch<Cell>(3 * cells);
  Cell* const a = arrays.get();
  workspace.stream->exercise({Exercise::kFill, 3 * cells, a});
  workspace.wait();

  const auto copier = workspace.card->lease_stream();
  const auto seconds_for = [&](bool copies, Index kernels) {
    std::vector<double> times(5);
    for (double& time : times) {
      const Stopwatch watch;
      if (copies && direction == Direction::kToDevice) copier->upload(device.get(), host.get(), bytes);
      if (copies && direction == Direction::kToHost) copier->download(host.get(), device.get(), bytes);
      for (Index i = 0; i < kernels; ++i)
        workspace.stream->exercise(
            {.kind = Exercise::kTriad, .cells = cells, .a = a, .b = a + cells, .c = a + 2 * cells});
      copier->synchronize();
      workspace.wait();
      time = watch.seconds();
    }
    return median(times);
  };
  const double copy = seconds_for(true, 0);
  const auto kernels = static_cast<Index>(std::clamp(std::round(copy / seconds_for(false, 1)), 1.0, 500.0));
  return {copy, seconds_for(false, kernels), seconds_for(true, kernels)};
}

}  // namespace gpukit
