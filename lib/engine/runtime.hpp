#pragma once

#include <atomic>
#include <map>
#include <optional>

#include "lib/core/error.hpp"
#include "lib/engine/rate_book.hpp"
#include "lib/system/threads.hpp"

namespace gpukit {

// The device selector "local rank N" picks card N modulo the number of cards, for the Nth process on a node.
constexpr std::string_view kByLocalRank = "local rank ";

// What outlives a job: threads, pools, started cards, and the knowledge of what is loaded. Safe for any number of jobs.
class Runtime {
 public:
  explicit Runtime(std::unique_ptr<Platform> platform)
      : platform_(std::move(platform)), rates_(*platform_), host_memory_(obtain_host_memory) {}

  Platform& platform() { return *platform_; }
  RateBook& rates() { return rates_; }
  ThreadPool& threads() { return threads_; }
  Pool& host_memory() { return host_memory_; }

  // Starts the card if this is its first use. Throws an error of kind kNoGpu if that fails.
  Card& card(const std::string& selector);

  // Whether card() has been called for this selector, so that starting is no longer a job's own cost.
  [[nodiscard]] bool started(const std::string& selector) const;
  [[nodiscard]] bool any_started() const;
  [[nodiscard]] bool found_a_card() const { return found_a_card_; }  // whether or not it then started

  [[nodiscard]] unsigned loaded_libraries() const { return loaded_; }  // a bit for each Library
  void mark_loaded(Library library) { loaded_ |= 1U << static_cast<unsigned>(library); }

  // A poisoned runtime can do no more GPU work; only a new process can.
  [[nodiscard]] bool poisoned() const { return poisoned_; }
  void mark_poisoned() { poisoned_ = true; }

  // Gives idle memory back to the system and the cards.
  void trim();

  // The same for the pools of arrays alone, down to so many idle bytes in each.
  void trim_pools(Index host_bytes, Index card_bytes);

 private:
  std::unique_ptr<Platform> platform_;
  RateBook rates_;
  Pool host_memory_;
  std::mutex starting_;  // held for as long as a start takes, and guards cards_
  std::map<int, std::unique_ptr<Card>> cards_;
  mutable std::mutex mutex_;
  std::map<std::string, Card*> by_selector_;  // null while starting
  std::atomic<unsigned> loaded_ = 1;
  std::atomic<bool> found_a_card_ = false;
  std::atomic<bool> poisoned_ = false;
  ThreadPool threads_;
};

}  // namespace gpukit
