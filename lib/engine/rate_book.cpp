#include "lib/engine/rate_book.hpp"

#include <ctime>
#include <sstream>

#include "lib/system/disk_cache.hpp"

namespace gpukit {

std::string RateBook::key_of(const Settings& settings) const {
  constexpr std::time_t kWeek = std::time_t{7} * 24 * 3600;
  return fmt::format("rates of card '{}' of {} in week {}\n", settings.device, platform_.identity(),
                     std::time(nullptr) / kWeek);
}

std::optional<CardRates> RateBook::find(const Settings& settings) {
  const std::scoped_lock lock(mutex_);
  if (const auto known = by_selector_.find(settings.device); known != by_selector_.end()) return known->second;
  const std::optional<std::string> entry = DiskCache(settings.cache_folder).find(key_of(settings));
  if (!entry) return by_selector_[settings.device];
  CardRates& rates = by_selector_[settings.device].emplace();
  std::istringstream(*entry) >> rates.memory_bytes >> rates.single_flops >> rates.double_flops >> rates.link_bytes;
  return rates;
}

CardRates RateBook::find_or_measure(const Settings& settings, Card& card) {
  const std::scoped_lock measuring(measuring_);
  if (const std::optional<CardRates> known = find(settings)) return *known;
  const std::optional<CardRates> rates =
      settings.memory_limit >= CardRates::kBytesToMeasure ? card.device().measure_rates() : std::nullopt;
  if (!rates) return {};
  DiskCache(settings.cache_folder)
      .store(key_of(settings), fmt::format("{:.3g} {:.3g} {:.3g} {:.3g}\n", rates->memory_bytes, rates->single_flops,
                                           rates->double_flops, rates->link_bytes));
  const std::scoped_lock lock(mutex_);
  return by_selector_[settings.device].emplace(*rates);
}

}  // namespace gpukit
