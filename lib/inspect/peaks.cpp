#include "lib/inspect/peaks.hpp"

#include <cmath>

#include "lib/core/text.hpp"

namespace gpukit {
namespace {

// NaN stands for unknown, and carries through the arithmetic.
double number(const Facts& facts, std::string_view name) {
  const Fact fact = find_fact(facts, name);
  if (const auto* const whole = std::get_if<Index>(&fact)) return static_cast<double>(*whole);
  if (const auto* const text = std::get_if<std::string>(&fact)) return to_real(*text).value_or(NAN);
  const auto* const real = std::get_if<double>(&fact);
  return real != nullptr ? *real : NAN;
}

double cores_per_multiprocessor(double capability) {
  if (capability < 5 || capability > 12.1) return NAN;
  return capability == 6 || (capability >= 7 && capability <= 8) ? 64 : 128;
}

}  // namespace

Facts with_peaks(Facts facts) {
  const auto count = [](double value) { return std::isfinite(value) ? Fact(static_cast<Index>(value)) : Fact(); };
  const auto rate = [](double value) { return std::isfinite(value) ? Fact(std::round(10 * value) / 10) : Fact(); };
  const double per_multiprocessor = cores_per_multiprocessor(number(facts, "compute_capability"));
  const double cores = per_multiprocessor * number(facts, "multiprocessors");
  const double gigaflops = 2 * cores * number(facts, "clock_mhz") / 1e3;  // a fused multiply-add a core and cycle
  const double bandwidth =
      2 * number(facts, "memory_clock_mhz") * number(facts, "memory_bus_bits") / 8e3;  // double data rate
  const bool integrated = find_fact(facts, "integrated") == Fact(true);
  const Facts derived{{"cores_per_multiprocessor", count(per_multiprocessor)},
                      {"cores", count(cores)},
                      {"peak_memory_gb_per_s", integrated ? Fact() : rate(bandwidth)},
                      {"peak_fp32_gflops", rate(gigaflops)},
                      {"peak_fp64_gflops", rate(gigaflops / number(facts, "single_to_double_ratio"))}};
  facts.insert(facts.end(), derived.begin(), derived.end());
  return facts;
}

}  // namespace gpukit
