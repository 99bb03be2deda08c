#pragma once

#include <condition_variable>
#include <map>
#include <span>
#include <vector>

#include "kernels/common/together.hpp"

namespace gpukit {

class Stream;

// Where a card's small jobs meet. Those that want the same sequence of passes stand in one line. The card works for a
// few groups of a line at once. Meanwhile more jobs arrive, and one of them then launches for all. So nobody waits for
// company, and the groups grow when the card or its driver is the bottleneck. Safe for any number of threads.
class LaunchQueue {
 public:
  // Returns when the passes have run, on this stream or on another job's. A launch that fails, fails all its jobs.
  void run(std::span<const HeldPass> passes, Stream& own);

 private:
  struct Waiter {
    std::span<const HeldPass> passes;
    bool taken = false;  // into a group
    bool served = false;
    std::exception_ptr failure;
  };

  struct Line {
    std::vector<Waiter*> waiting;
    int in_flight = 0;  // groups
    std::condition_variable moved;
  };

  static std::exception_ptr launch_for(const std::vector<Waiter*>& group, Stream& stream) noexcept;

  std::mutex mutex_;
  std::map<std::vector<std::uintptr_t>, Line> lines_;  // by the addresses of the launches
};

}  // namespace gpukit
