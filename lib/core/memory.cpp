#include "lib/core/memory.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <exception>
#include <new>

#include "lib/core/control_group.hpp"

namespace gpukit {

Buffer Pool::take(Index bytes, Index ceiling) {
  constexpr size_t kMostIdleBlocks = 512;
  constexpr Index kMostIdleBytes = Index{384} << 20;  // after a miss: sizes that keep changing must not pile up
  constexpr Index kMostSpareBytes = Index{128} << 20;
  Index keep = 0;
  {
    const std::scoped_lock lock(mutex_);
    // Without a limit, a larger block will do. A batch of pictures of all sizes then soon needs no new ones.
    const Index largest = ceiling >= INT64_MAX / 2 && bytes <= kMostSpareBytes ? 2 * bytes : bytes;
    const auto nearest = idle_by_size_.lower_bound(bytes);
    if (nearest != idle_by_size_.end() && nearest->first <= largest) {
      const Blocks::iterator found = nearest->second;
      wake(found, used_);
      return lend(found);
    }
    // A block that is only just too small shows that sizes creep up, so the new one gets room for that.
    if (nearest != idle_by_size_.begin() && std::prev(nearest)->first > bytes - bytes / 8)
      bytes = std::min(largest, bytes + bytes / 4);
    if (idle_.size() < kMostIdleBlocks) keep = std::clamp<Index>(ceiling - used_bytes_ - bytes, 0, kMostIdleBytes);
  }
  trim(keep);
  Buffer buffer = obtain_(bytes);
  if (!buffer) {
    trim(0);
    buffer = obtain_(bytes);
  }
  if (!buffer) return {};
  const std::scoped_lock lock(mutex_);
  used_.push_front({std::move(buffer), bytes});
  return lend(used_.begin());
}

Buffer Pool::lend(Blocks::iterator block) {
  used_bytes_ += block->bytes;
  return {block->buffer.get(), [this, block](std::byte*) {
            Blocks freed;
            const std::scoped_lock lock(mutex_);
            const bool keep = std::uncaught_exceptions() == 0;
            used_bytes_ -= block->bytes;
            idle_bytes_ += keep ? block->bytes : 0;
            Blocks& target = keep ? idle_ : freed;
            target.splice(target.begin(), used_, block);
            if (keep)
              block->entry = idle_by_size_.emplace_hint(idle_by_size_.lower_bound(block->bytes), block->bytes, block);
          }};
}

void Pool::trim(Index bytes) {
  Blocks freed;  // outlives the lock, since freeing is slow
  const std::scoped_lock lock(mutex_);
  while (idle_bytes_ > bytes) wake(std::prev(idle_.end()), freed);
}

void Pool::wake(Blocks::iterator idle, Blocks& target) {
  idle_bytes_ -= idle->bytes;
  idle_by_size_.erase(idle->entry);
  target.splice(target.begin(), idle_, idle);
}

Index Pool::idle_bytes() const {
  const std::scoped_lock lock(mutex_);
  return idle_bytes_;
}

Index Pool::used_bytes() const {
  const std::scoped_lock lock(mutex_);
  return used_bytes_;
}

Buffer obtain_host_memory(Index bytes) {
  constexpr size_t kHugePage = size_t{2} << 20;
  constexpr std::align_val_t kAlignment{64};
  const auto size = static_cast<size_t>(bytes);
  if (size < 2 * kHugePage) {
    return {static_cast<std::byte*>(operator new(size, kAlignment, std::nothrow)),
            [](std::byte* data) { operator delete(data, kAlignment); }};
  }
  const size_t mapped = size + kHugePage;
  void* const start = mmap(nullptr, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return {};
  void* aligned = start;
  size_t room = mapped;
  std::align(kHugePage, size, aligned, room);
  madvise(aligned, size, MADV_HUGEPAGE);  // advice only: first touch is several times slower without
  return {static_cast<std::byte*>(aligned), [start, mapped](std::byte*) { munmap(start, mapped); }};
}

Index host_memory_size() {
  struct sysinfo facts{};
  rlim_t size = sysinfo(&facts) == 0 ? (facts.totalram + facts.totalswap) * facts.mem_unit : INT64_MAX;
  for (const int resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) == 0) size = std::min(size, limit.rlim_cur);
  }
  return static_cast<Index>(std::min(size, static_cast<rlim_t>(group_limits().memory_bytes)));
}

}  // namespace gpukit
