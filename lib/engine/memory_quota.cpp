#include "lib/engine/memory_quota.hpp"

#include <algorithm>

namespace gpukit {
namespace {

// A part of what is free stays so, for the libraries' own needs and the driver's rounding.
Index obtainable(Card& card) {
  constexpr Index kLargestReserve = Index{512} << 20;
  const Index bytes = card.device().free_bytes() + card.memory().idle_bytes();
  return bytes - std::min(bytes / 8, kLargestReserve);
}

}  // namespace

MemoryQuota::Place& MemoryQuota::place(Card* card) {
  const std::scoped_lock lock(mutex_);
  const auto [found, fresh] = places_.try_emplace(card);
  Place& place = found->second;
  if (fresh) {
    place.budget.limit = card != nullptr ? memory_limit_ : host_limit_;
    // The host's quarter leaves room for the copies that decoding and encoding make.
    if (lanes_ > 1)
      place.capacity =
          card != nullptr ? std::min(memory_limit_, obtainable(*card)) : std::min(host_limit_, host_memory_size()) / 4;
    constexpr Index kKeepsACardBusy = Index{1536} << 20;
    constexpr Index kKeepsACoreBusy = Index{192} << 20;
    place.modest = std::max(kKeepsACardBusy, card != nullptr ? 0 : lanes_ * kKeepsACoreBusy);
  }
  return place;
}

Budget& MemoryQuota::budget(Card& card) { return place(&card).budget; }

Budget* MemoryQuota::host_budget() { return host_limit_ == kNoLimit ? nullptr : &place(nullptr).budget; }

Index MemoryQuota::room(Card& card) { return std::min(memory_limit_ - budget(card).used, obtainable(card)); }

MemoryQuota::Admission MemoryQuota::admit(Card* card, Index bytes, const Workers& workers) {
  if (lanes_ == 1) return {};
  Place& here = place(card);
  const std::scoped_lock turn(here.queue);
  std::unique_lock lock(mutex_);
  released_.wait(lock, [&] { return here.admitted == 0 || here.admitted + bytes <= here.room_for(bytes); });
  workers.check_cancelled();
  here.admitted += bytes;
  return {&here, [this, &here, bytes](void*) {
            const std::scoped_lock releasing(mutex_);
            here.admitted -= bytes;
            released_.notify_all();
          }};
}

int MemoryQuota::lanes_fitting(Card* card, Index bytes) {
  return static_cast<int>(std::clamp<Index>(place(card).room_for(bytes) / std::max<Index>(bytes, 1), 1, lanes_));
}

}  // namespace gpukit
