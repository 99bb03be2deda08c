#include "lib/device/workspace.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "lib/core/error.hpp"
#include "lib/core/text.hpp"

namespace gpukit {
namespace {

std::string size_text(Index bytes) { return describe_bytes(static_cast<double>(bytes)); }

thread_local Stream* enqueuing_stream = nullptr;

// The step's own next wait reports a fault.
void wait_for_own_kernels() noexcept {
  try {
    if (enqueuing_stream != nullptr) enqueuing_stream->synchronize();
  } catch (const Error&) {
    return;
  }
}

// Takes the bytes off the budget again when the buffer is freed.
Buffer charged(Buffer buffer, Budget& budget, Index bytes, bool on_card) {
  auto give_back = buffer.get_deleter();
  return {buffer.release(), [give_back, &budget, bytes, on_card](std::byte* data) {
            if (on_card) wait_for_own_kernels();
            give_back(data);
            budget.used -= bytes;
          }};
}

Buffer allocate_on_host(Pool& pool, Budget* budget, Index bytes) {
  if (budget != nullptr && budget->used + bytes > budget->limit) {
    fail(ErrorKind::kMemory, "this job needs at least {} of host memory, but --host-memory-limit is {}. Raise it.",
         size_text(budget->used + bytes), size_text(budget->limit));
  }
  // Linux grants more than it has, and kills the process later; refuse now instead.
  constexpr Index kWorthChecking = Index{64} << 20;
  const Index ceiling = bytes < kWorthChecking ? INT64_MAX : host_memory_size();
  const Index kept = std::min(ceiling, budget != nullptr ? budget->limit : INT64_MAX) / 2;
  Buffer buffer = pool.used_bytes() + bytes > ceiling ? Buffer() : pool.take(bytes, kept);
  if (!buffer) {
    fail(ErrorKind::kMemory, "there is not enough host memory for an array of {}. Use a smaller input or type.",
         size_text(bytes));
  }
  if (budget == nullptr) return buffer;
  budget->used += bytes;
  return charged(std::move(buffer), *budget, bytes, false);
}

Buffer allocate_on_card(Card& card, Budget& budget, Index bytes) {
  const Index needed = budget.used += bytes;
  Buffer buffer = needed > budget.limit ? Buffer() : card.memory().take(bytes, budget.limit);
  if (!buffer) {
    budget.used -= bytes;
    fail(ErrorKind::kMemory, "this job needs at least {} of GPU memory, but {}. Use --backend cpu or a smaller input.",
         size_text(needed),
         needed > budget.limit ? "--memory-limit is " + size_text(budget.limit)
                               : "only " + size_text(card.device().free_bytes() + budget.used) + " is free");
  }
  return charged(std::move(buffer), budget, bytes, true);
}

}  // namespace

EnqueuingScope::EnqueuingScope(const Workspace& workspace)
    : outer_(std::exchange(enqueuing_stream, workspace.stream)) {}
EnqueuingScope::~EnqueuingScope() { enqueuing_stream = outer_; }

Buffer Workspace::allocate_bytes(Index bytes) const {
  bytes = std::max<Index>(bytes, 1);
  return card != nullptr ? allocate_on_card(*card, *budget, bytes) : allocate_on_host(*host_memory, host_budget, bytes);
}

Array Workspace::allocate(const Spec& spec) const {
  Array array{spec, card, allocate_bytes(spec.value_bytes())};
  if (spec.sparse()) {
    array.csr = std::make_shared<Csr>(Csr{allocate_bytes((spec.shape[0] + 1) * Index{sizeof(Index)}),
                                          allocate_bytes(spec.stored() * Index{sizeof(std::int32_t)})});
  }
  return array;
}

void Workspace::put(void* here, const void* host, Index bytes) const {
  if (bytes == 0) return;
  if (card == nullptr) {
    std::memcpy(here, host, static_cast<size_t>(bytes));
    return;
  }
  if (stream->hold_back_upload(here, host, bytes)) return;
  stream->upload(here, host, bytes);
  stream->synchronize();
}

void Workspace::get(void* host, const void* here, Index bytes) const {
  if (card == nullptr) {
    std::copy_n(static_cast<const std::byte*>(here), bytes, static_cast<std::byte*>(host));
    return;
  }
  stream->download(host, here, bytes);
  stream->synchronize();
}

void Workspace::put_in_slots(void* here, std::string_view bytes) const {
  if (card == nullptr) return put(here, bytes.data(), std::ssize(bytes));
  const auto slot = card->lease_slot();
  for (Index offset = 0; offset < std::ssize(bytes); offset += Slot::kBytes) {
    const Index count = std::min(Slot::kBytes, std::ssize(bytes) - offset);
    std::copy_n(bytes.data() + offset, count, reinterpret_cast<char*>(slot->pinned.get()));
    put(static_cast<char*>(here) + offset, slot->pinned.get(), count);
  }
}

std::string Workspace::get_in_slots(const void* here, Index bytes) const {
  if (card == nullptr) return {static_cast<const char*>(here), static_cast<size_t>(bytes)};
  std::string result;
  result.reserve(static_cast<size_t>(bytes));
  const auto slot = card->lease_slot();
  for (Index offset = 0; offset < bytes; offset += Slot::kBytes) {
    const Index count = std::min(Slot::kBytes, bytes - offset);
    get(slot->pinned.get(), static_cast<const char*>(here) + offset, count);
    result.append(reinterpret_cast<const char*>(slot->pinned.get()), static_cast<size_t>(count));
  }
  return result;
}

void Workspace::zero(void* here, Index bytes) const {
  if (card != nullptr) {
    stream->zero(here, bytes);
    return;
  }
  workers.for_ranges(bytes, Slot::kBytes, [&](Index begin, Index end) {
    std::memset(static_cast<std::byte*>(here) + begin, 0, static_cast<size_t>(end - begin));
  });
}

}  // namespace gpukit
