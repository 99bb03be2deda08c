#pragma once

#include <condition_variable>
#include <map>

#include "lib/engine/settings.hpp"

namespace gpukit {

// One command's share of memory in each place. The lanes of a batch wait here until their input fits beside the
// others'. It must outlive every array that is charged to its budgets.
class MemoryQuota {
 public:
  using Admission = std::unique_ptr<void, std::function<void(void*)>>;

  MemoryQuota(const Settings& settings, int lanes)
      : memory_limit_(settings.memory_limit), host_limit_(settings.host_memory_limit), lanes_(lanes) {}

  Budget& budget(Card& card);
  Budget* host_budget();  // null unless the user has set a limit

  // The bytes that can still be allocated on the card.
  Index room(Card& card);

  // Waits until `bytes` fit, or until nothing else is admitted. `card` is null for the host.
  Admission admit(Card* card, Index bytes, const Workers& workers);

  // How many lanes could hold that much at once.
  int lanes_fitting(Card* card, Index bytes);
  [[nodiscard]] int lanes() const { return lanes_; }

 private:
  struct Place {
    Budget budget;
    Index capacity = 0;
    Index modest = INT64_MAX;  // what is enough to keep the place busy, unless fewer than two jobs fit it
    Index admitted = 0;
    std::mutex queue;  // held while waiting, so that small inputs do not starve a large one

    [[nodiscard]] Index room_for(Index bytes) const { return smaller(capacity, larger(modest, 2 * bytes)); }
  };

  Place& place(Card* card);

  Index memory_limit_;
  Index host_limit_;
  int lanes_;
  std::mutex mutex_;
  std::condition_variable released_;
  std::map<Card*, Place> places_;
};

}  // namespace gpukit
