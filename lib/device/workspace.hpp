// What a piece of work may use: threads, a log, and memory on the host or on one card.
#pragma once

#include <atomic>

#include "lib/core/array.hpp"
#include "lib/device/device.hpp"
#include "lib/system/job.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// The memory that a job may hold in one place, and holds.
struct Budget {
  Index limit = INT64_MAX;
  std::atomic<Index> used = 0;
};

struct Workspace {
  Workers workers;
  Log* log;
  Pool* host_memory;
  Card* card = nullptr;  // this and the next two are null on the host
  Stream* stream = nullptr;
  Budget* budget = nullptr;
  Budget* host_budget = nullptr;  // null if only the machine sets a limit

  [[nodiscard]] Workspace on_host() const {
    return {workers, log, host_memory, nullptr, nullptr, nullptr, host_budget};
  }

  // Uninitialised memory in this workspace's place. These throw a memory error that gives the size.
  [[nodiscard]] Buffer allocate_bytes(Index bytes) const;
  [[nodiscard]] Array allocate(const Spec& spec) const;

  // The same as a value that a Step can capture.
  template <class T>
  [[nodiscard]] std::shared_ptr<T> scratch(Index count) const {
    return std::reinterpret_pointer_cast<T>(std::shared_ptr<std::byte>(allocate_bytes(count * Index{sizeof(T)})));
  }

  // A copy, in this workspace's place, of a few host values.
  template <class T>
  [[nodiscard]] std::shared_ptr<T> constants(const std::vector<T>& values) const {
    auto result = scratch<T>(std::ssize(values));
    put(static_cast<void*>(result.get()), static_cast<const void*>(values.data()),
        std::ssize(values) * Index{sizeof(T)});
    return result;
  }

  // The other way. Waits.
  template <class T>
  [[nodiscard]] std::vector<T> fetch(const T* here, Index count) const {
    std::vector<T> values(static_cast<size_t>(count));
    get(values.data(), here, count * Index{sizeof(T)});
    return values;
  }

  // Small copies between the host and this workspace's place. The host's side is free for other use when they return.
  void put(void* here, const void* host, Index bytes) const;
  void get(void* host, const void* here, Index bytes) const;

  // The same for larger ones. They pass through pinned memory, where a copy does not hold up other threads' work.
  void put_in_slots(void* here, std::string_view bytes) const;
  [[nodiscard]] std::string get_in_slots(const void* here, Index bytes) const;

  void zero(void* here, Index bytes) const;

  // For all work so far. Memory must not be given up before the work on it has ended.
  void wait() const {
    if (stream != nullptr) stream->synchronize();
  }
};

// While one exists, its thread waits for the workspace's stream before it gives card memory back. A step can so drop
// its scratch with kernels in flight, and the pool never hands another job memory that those still write to.
class EnqueuingScope {
 public:
  explicit EnqueuingScope(const Workspace& workspace);
  EnqueuingScope(const EnqueuingScope&) = delete;
  EnqueuingScope& operator=(const EnqueuingScope&) = delete;
  ~EnqueuingScope();

 private:
  Stream* outer_;
};

}  // namespace gpukit
