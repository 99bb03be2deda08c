#include "lib/engine/runtime.hpp"

#include <malloc.h>

#include "lib/core/text.hpp"

namespace gpukit {

Card& Runtime::card(const std::string& selector) {
  if (poisoned_)
    fail(ErrorKind::kDevice, "an earlier fault has left the GPU unusable for this process. Run the job again.");
  {
    const std::scoped_lock lock(mutex_);
    if (Card* const known = by_selector_[selector]) return *known;
  }
  const std::scoped_lock starting(starting_);
  try {
    const int index =
        selector.starts_with(kByLocalRank)
            ? static_cast<int>(parse_index(selector.substr(kByLocalRank.size()), 0) % platform_->device_count())
            : platform_->find_device(selector);
    found_a_card_ = true;
    if (!cards_.contains(index)) cards_.emplace(index, std::make_unique<Card>(platform_->start_device(index)));
    const std::scoped_lock lock(mutex_);
    return *(by_selector_[selector] = cards_.at(index).get());
  } catch (const Error&) {
    const std::scoped_lock lock(mutex_);
    by_selector_.erase(selector);
    throw;
  }
}

bool Runtime::started(const std::string& selector) const {
  const std::scoped_lock lock(mutex_);
  return by_selector_.contains(selector) || (selector == "0" && by_selector_.contains(""));
}

bool Runtime::any_started() const {
  const std::scoped_lock lock(mutex_);
  return !by_selector_.empty();
}

void Runtime::trim_pools(Index host_bytes, Index card_bytes) {
  host_memory_.trim(host_bytes);
  const std::scoped_lock starting(starting_);
  for (const auto& [index, card] : cards_) card->memory().trim(card_bytes);
}

void Runtime::trim() {
  host_memory_.trim(0);
  const std::scoped_lock starting(starting_);
  for (const auto& [index, card] : cards_) card->trim();
  malloc_trim(0);
}

}  // namespace gpukit
