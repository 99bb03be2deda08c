#include "lib/system/threads.hpp"

#include <sched.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

#include "lib/core/control_group.hpp"
#include "lib/core/error.hpp"

namespace gpukit {
namespace {

struct Loop {
  Index count;
  const std::function<void(Index)>& task;
  int wanted;  // helpers that may still join
  int active = 0;
  std::atomic<Index> next{0};
  std::once_flag failed;
  std::exception_ptr error;

  void work() {
    try {
      for (Index i = next++; i < count; i = next++) task(i);
    } catch (...) {
      next = count;
      std::call_once(failed, [&] { error = std::current_exception(); });
    }
  }
};

}  // namespace

int available_threads(int process) {
  cpu_set_t mask;
  const Index cores = sched_getaffinity(process, sizeof mask, &mask) == 0
                          ? Index{CPU_COUNT(&mask)}
                          : Index{std::max(1U, std::thread::hardware_concurrency())};
  return static_cast<int>(std::min<Index>(cores, group_limits().cores));
}

struct ThreadPool::State {
  std::mutex mutex;
  std::condition_variable offered;
  std::condition_variable left;
  std::vector<Loop*> loops;
  const int cores = available_threads();
  int demand = 0;  // the helpers that all running loops asked for
  bool stopping = false;
  std::vector<std::jthread> threads;

  void help() {
    std::unique_lock lock(mutex);
    while (true) {
      offered.wait(lock, [&] { return stopping || !loops.empty(); });
      if (stopping) return;
      Loop* const loop = loops.front();
      if (--loop->wanted == 0) std::erase(loops, loop);
      ++loop->active;
      lock.unlock();
      loop->work();
      lock.lock();
      if (--loop->active == 0) left.notify_all();
    }
  }

  // Where the system allows no more threads, the loops run on those that exist.
  void grow(int helpers) {
    try {
      while (std::ssize(threads) < helpers) threads.emplace_back([this] { help(); });
    } catch (const std::system_error&) {
      return;
    }
  }
};

ThreadPool::ThreadPool() : state_(std::make_unique<State>()) {}

ThreadPool::~ThreadPool() {
  const std::scoped_lock lock(state_->mutex);
  state_->stopping = true;
  state_->offered.notify_all();
}

void ThreadPool::run(Index count, int threads, const std::function<void(Index)>& task) {
  const int helpers = static_cast<int>(std::min<Index>(threads, count)) - 1;
  Loop loop{.count = count, .task = task, .wanted = helpers};
  if (helpers > 0) {
    const std::scoped_lock lock(state_->mutex);
    state_->demand += helpers;
    state_->grow(std::max(helpers, std::min(state_->demand, state_->cores)));
    state_->loops.push_back(&loop);
    state_->offered.notify_all();
  }
  loop.work();
  if (helpers > 0) {
    std::unique_lock lock(state_->mutex);
    state_->demand -= helpers;
    std::erase(state_->loops, &loop);
    state_->left.wait(lock, [&] { return loop.active == 0; });
  }
  if (loop.error) std::rethrow_exception(loop.error);
}

void Workers::for_ranges(Index count, Index grain, const std::function<void(Index, Index)>& body) const {
  pool_->run(divide_up(count, grain), threads_, [&](Index run) {
    check_cancelled();
    body(run * grain, std::min(count, (run + 1) * grain));
  });
}

void Workers::check_cancelled() const {
  if (*cancelled_) fail(ErrorKind::kInterrupted, "interrupted.");
}

}  // namespace gpukit
