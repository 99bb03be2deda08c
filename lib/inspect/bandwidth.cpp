#include "lib/inspect/bandwidth.hpp"

#include <algorithm>
#include <cstring>

#include "lib/core/error.hpp"
#include "lib/core/stopwatch.hpp"
#include "lib/core/text.hpp"

namespace gpukit {
namespace {

// Its period is prime, so a copy that lands at a wrong power-of-two offset shows.
std::byte pattern_at(Index i) { return static_cast<std::byte>(i % 251 + 1); }

// Copies in one direction, on a stream of their own.
class Path {
 public:
  Path(Direction direction, bool pinned, Index bytes, const Workspace& workspace)
      : direction_(direction),
        bytes_(bytes),
        workspace_(workspace),
        stream_(workspace.card->lease_stream()),
        host_(pinned && direction != Direction::kWithinDevice ? workspace.card->device().obtain_pinned(bytes)
                                                              : workspace.on_host().allocate_bytes(bytes)),
        device_(workspace.allocate_bytes(bytes)) {
    if (!host_)
      fail(ErrorKind::kMemory, "{} of host memory could not be pinned. Use a smaller --bytes.",
           describe_bytes(static_cast<double>(bytes)));
    // The pattern starts at the source only.
    for_host([](std::byte& value, Index i) { value = pattern_at(i); });
    if (direction == Direction::kToDevice) {
      stream_->zero(device_.get(), bytes);
    } else {
      workspace.put(device_.get(), host_.get(), bytes);
      clear_host();
    }
    if (direction == Direction::kWithinDevice) {
      target_ = workspace.allocate_bytes(bytes);
      stream_->zero(target_.get(), bytes);
    }
    stream_->synchronize();
  }

  Stream& stream() { return *stream_; }

  void enqueue() {
    if (direction_ == Direction::kToDevice) stream_->upload(device_.get(), host_.get(), bytes_);
    if (direction_ == Direction::kToHost) stream_->download(host_.get(), device_.get(), bytes_);
    if (direction_ == Direction::kWithinDevice) stream_->copy(target_.get(), device_.get(), bytes_);
  }

  void verify() {
    if (direction_ != Direction::kToHost) {
      clear_host();
      workspace_.get(host_.get(), target_ ? target_.get() : device_.get(), bytes_);
    }
    for_host([](const std::byte& value, Index i) {
      if (value != pattern_at(i))
        fail(ErrorKind::kAnswer, "a copy arrived damaged, at byte {}. Do not trust this GPU or its link.", i);
    });
  }

 private:
  void clear_host() { workspace_.on_host().zero(host_.get(), bytes_); }

  template <class Function>
  void for_host(const Function& function) {
    workspace_.workers.for_ranges(bytes_, Slot::kBytes, [&, data = host_.get()](Index begin, Index end) {
      for (Index i = begin; i < end; ++i) function(data[i], i);
    });
  }

  Direction direction_;
  Index bytes_;
  Workspace workspace_;
  Shelf<Stream>::Lease stream_;
  Buffer host_;
  Buffer device_;
  Buffer target_;
};

}  // namespace

Rate measure_copies(Direction direction, bool pinned, Index bytes, const Workspace& workspace) {
  constexpr int kBatches = 7;
  constexpr double kBatchSeconds = 0.005;
  const bool both = direction == Direction::kBothWays;
  Path path(both ? Direction::kToDevice : direction, pinned, bytes, workspace);
  const auto back = both ? std::make_unique<Path>(Direction::kToHost, pinned, bytes, workspace) : nullptr;
  const auto seconds_for = [&](Index copies) {
    workspace.workers.check_cancelled();
    return path.stream().time([&] {
      for (Index i = 0; i < copies; ++i) {
        path.enqueue();
        if (back) back->enqueue();
      }
      if (back) back->stream().synchronize();  // the clock stops when both have finished
    });
  };
  seconds_for(1);
  const auto copies = static_cast<Index>(std::clamp(kBatchSeconds / seconds_for(1), 2.0, 500.0));
  const double traffic = static_cast<double>(bytes * copies) * (both || direction == Direction::kWithinDevice ? 2 : 1);
  std::vector<double> rates(kBatches);
  for (double& rate : rates) rate = traffic / seconds_for(copies) / 1e9;
  path.verify();
  if (back) back->verify();
  return {median(rates), std::ranges::min(rates), std::ranges::max(rates)};
}

}  // namespace gpukit
