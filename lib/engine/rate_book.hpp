// The rates of the cards that have been measured. They are kept on disk, since `auto` needs them before it starts a
// card, and for a week at most, since a card that was busy at the time seemed slower than it is.
#pragma once

#include <map>
#include <mutex>

#include "lib/engine/settings.hpp"

namespace gpukit {

// Safe for any number of jobs.
class RateBook {
 public:
  explicit RateBook(Platform& platform) : platform_(platform) {}

  // Of the card that these settings select.
  std::optional<CardRates> find(const Settings& settings);

  // The same, measured now if they are not known and the job may use the memory for that.
  CardRates find_or_measure(const Settings& settings, Card& card);

 private:
  [[nodiscard]] std::string key_of(const Settings& settings) const;

  Platform& platform_;
  std::mutex measuring_;
  std::mutex mutex_;
  std::map<std::string, std::optional<CardRates>> by_selector_;
};

}  // namespace gpukit
