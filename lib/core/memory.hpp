// Owned blocks of memory, and the pools that let one job after another reuse them.
#pragma once

#include <functional>
#include <list>
#include <map>
#include <memory>
#include <mutex>

#include "kernels/common/portable.hpp"

namespace gpukit {

using Buffer = std::unique_ptr<std::byte, std::function<void(std::byte*)>>;

// Keeps returned blocks for the next request of about their size. Safe for any number of threads.
// A block must not be returned while a stream still uses it, except by an exception's unwinding: such blocks
// are freed, not kept, and freeing waits for the device.
class Pool {
 public:
  // `obtain` returns an empty buffer when the memory is exhausted.
  explicit Pool(std::function<Buffer(Index)> obtain) : obtain_(std::move(obtain)) {}

  // Empty when the memory is exhausted. Idle blocks are dropped to keep the pool as a whole within `ceiling`.
  Buffer take(Index bytes, Index ceiling = INT64_MAX);

  // Frees idle blocks, oldest first, until at most `bytes` of them are left.
  void trim(Index bytes);

  [[nodiscard]] Index idle_bytes() const;
  [[nodiscard]] Index used_bytes() const;

 private:
  struct Block;
  using Blocks = std::list<Block>;
  using BySize = std::multimap<Index, Blocks::iterator>;
  struct Block {
    Buffer buffer;
    Index bytes;
    BySize::iterator entry = {};  // while it is idle
  };

  void wake(Blocks::iterator idle, Blocks& target);
  Buffer lend(Blocks::iterator block);

  std::function<Buffer(Index)> obtain_;
  mutable std::mutex mutex_;
  Blocks idle_;  // the last to be returned first
  BySize idle_by_size_;
  Blocks used_;
  Index idle_bytes_ = 0;
  Index used_bytes_ = 0;
};

// Uninitialised, aligned for vector instructions, and on huge pages when large.
Buffer obtain_host_memory(Index bytes);

// Physical memory and swap, or what ulimit and the control group leave of them.
Index host_memory_size();

}  // namespace gpukit
