#include "lib/device/launch_queue.hpp"

#include <utility>

#include "lib/device/device.hpp"

namespace gpukit {

std::exception_ptr LaunchQueue::launch_for(const std::vector<Waiter*>& group, Stream& stream) noexcept {
  try {
    const StreamHandle handle = stream.handle();
    std::vector<const HeldPass*> alike(group.size());
    for (size_t step = 0; step < group[0]->passes.size(); ++step) {
      for (size_t job = 0; job < group.size(); ++job) alike[job] = &group[job]->passes[step];
      alike[0]->launch(alike.data(), static_cast<int>(alike.size()), handle);
    }
    stream.synchronize();
    return nullptr;
  } catch (...) {
    return std::current_exception();
  }
}

void LaunchQueue::run(std::span<const HeldPass> passes, Stream& own) {
  constexpr int kMostInFlight = 4;  // with fewer the jobs wait for each other, and with more for the driver
  std::vector<std::uintptr_t> sequence;
  for (const HeldPass& pass : passes) sequence.push_back(reinterpret_cast<std::uintptr_t>(pass.launch));
  Waiter self{passes};
  std::unique_lock lock(mutex_);
  Line& line = lines_[sequence];
  line.waiting.push_back(&self);
  line.moved.wait(lock, [&] { return self.served || (!self.taken && line.in_flight < kMostInFlight); });
  if (!self.served) {
    const std::vector<Waiter*> group = std::exchange(line.waiting, {});
    for (Waiter* const waiter : group) waiter->taken = true;
    ++line.in_flight;
    lock.unlock();
    const std::exception_ptr failure = launch_for(group, own);
    lock.lock();
    --line.in_flight;
    for (Waiter* const waiter : group) *waiter = {{}, true, true, failure};
    lock.unlock();
    line.moved.notify_all();
  }
  if (self.failure) std::rethrow_exception(self.failure);
}

}  // namespace gpukit
