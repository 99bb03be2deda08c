#include "lib/core/facts.hpp"

#include <algorithm>
#include <cmath>

#include "lib/core/text.hpp"

namespace gpukit {

double number_in(const Facts& facts, std::string_view name) {
  const Fact fact = find_fact(facts, name);
  if (const auto* const whole = std::get_if<Index>(&fact)) return static_cast<double>(*whole);
  if (const auto* const text = std::get_if<std::string>(&fact)) return to_real(*text).value_or(NAN);
  const auto* const real = std::get_if<double>(&fact);
  return real != nullptr ? *real : NAN;
}

std::string text_in(const Facts& facts, std::string_view name) {
  const Fact fact = find_fact(facts, name);
  return std::holds_alternative<std::string>(fact) ? std::get<std::string>(fact) : "";
}

Facts merged(Facts facts, const Facts& newer) {
  for (const auto& [name, fact] : newer) {
    const auto known = std::ranges::find(facts, name, &Facts::value_type::first);
    (known != facts.end() ? known->second : facts.emplace_back(name, Fact()).second) = fact;
  }
  return facts;
}

}  // namespace gpukit
