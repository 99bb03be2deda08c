// NaN stands for unknown, and carries through the arithmetic.
#include "lib/inspect/peaks.hpp"

#include <fmt/core.h>

#include <array>

namespace gpukit {
namespace {

double cores_per_multiprocessor(double capability) {
  if (!(capability >= 5 && capability <= 12.1)) return NAN;
  return capability == 6 || (capability >= 7 && capability <= 8) ? 64 : 128;
}

// One way, after the line code.
double lane_gb_per_s(double generation) {
  constexpr std::array kRates{0.25, 0.5, 8 / 8.125, 16 / 8.125, 32 / 8.125, 7.5625};
  return generation >= 1 && generation <= 6 ? kRates.at(static_cast<size_t>(generation) - 1) : NAN;
}

std::string likely_reason(const Transfer& transfer, const Facts& card) {
  if (transfer.crosses_link() && link_is_degraded(card)) return "the link runs at " + describe_link(card);
  if (transfer.bytes < (transfer.crosses_link() ? 2 << 20 : 64 << 20))
    return "starting so small a copy takes much of its time";
  if (transfer.crosses_link() && transfer.memory == HostMemory::kPageable)
    return "the CPU copies pageable memory through a pinned buffer";
  if (holds(card, "hardware_slowdown") || holds(card, "thermal_slowdown") || holds(card, "thermal_regulation") ||
      holds(card, "power_brake"))
    return "the card is slowing itself down; gpukit doctor says why";
  if (transfer.direction == Direction::kBothWays && number_in(card, "copy_engines") < 2)
    return "the card has one copy engine";
  return transfer.crosses_link()
             ? "the host's memory, a shared PCIe switch or a virtual machine's IOMMU may hold it back"
             : "another process may be using the card";
}

}  // namespace

Facts with_peaks(Facts facts) {
  const auto count = [](double value) { return std::isfinite(value) ? Fact(static_cast<Index>(value)) : Fact(); };
  const auto rate = [](double value) {
    return std::isfinite(value) && value > 0 ? Fact(std::round(10 * value) / 10) : Fact();
  };
  const double per_multiprocessor = cores_per_multiprocessor(number_in(facts, "compute_capability"));
  const double cores = per_multiprocessor * number_in(facts, "multiprocessors");
  const double gigaflops = 2 * cores * number_in(facts, "clock_mhz") / 1e3;  // a fused multiply-add a core and cycle
  const double memory =
      2 * number_in(facts, "memory_clock_mhz") * number_in(facts, "memory_bus_bits") / 8e3;  // double data rate
  const double link = lane_gb_per_s(number_in(facts, "pcie_max_generation")) * number_in(facts, "pcie_max_width");
  const bool shared = holds(facts, "integrated") || holds(facts, "mig");
  const Facts derived{{"cores_per_multiprocessor", count(per_multiprocessor)},
                      {"cores", count(cores)},
                      {"peak_memory_gb_per_s", shared ? Fact() : rate(memory)},
                      {"peak_pcie_gb_per_s", shared ? Fact() : rate(link)},
                      {"peak_fp32_gflops", rate(gigaflops)},
                      {"peak_fp64_gflops", rate(gigaflops / number_in(facts, "single_to_double_ratio"))}};
  return merged(std::move(facts), derived);
}

bool link_is_degraded(const Facts& card) {
  return number_in(card, "pcie_generation") < number_in(card, "pcie_max_generation") ||
         number_in(card, "pcie_width") < number_in(card, "pcie_max_width");
}

std::string describe_link(const Facts& card) {
  std::string now = fmt::format("PCIe {:g} x{:g}", number_in(card, "pcie_generation"), number_in(card, "pcie_width"));
  if (!link_is_degraded(card)) return now;
  return fmt::format("{}, of a possible {:g} x{:g}", now, number_in(card, "pcie_max_generation"),
                     number_in(card, "pcie_max_width"));
}

Appraisal appraise(const Transfer& transfer, double gb_per_s, const Facts& card) {
  if (transfer.direction == Direction::kToPeer) return {};
  const bool both = transfer.direction == Direction::kBothWays;  // each way also carries the other's acknowledgements
  const double share = gb_per_s /
                       number_in(card, transfer.crosses_link() ? "peak_pcie_gb_per_s" : "peak_memory_gb_per_s") /
                       (both ? 2 : 1);
  if (share > 1 && transfer.crosses_link()) return {NAN, "the host is linked by something faster than PCIe"};
  if (share < (both ? 0.65 : 0.75)) return {share, likely_reason(transfer, card)};
  const bool cached = !transfer.crosses_link() && transfer.traffic() < 2 * number_in(card, "l2_cache_bytes");
  return {share, cached ? "much of it stays in the L2 cache" : ""};
}

}  // namespace gpukit
