#pragma once

#include <string>
#include <variant>
#include <vector>

#include "kernels/common/portable.hpp"

namespace gpukit {

// Records of numbers. They go into JSON reports only.
struct Rows {
  std::vector<std::string> columns;
  std::vector<double> values;

  bool operator==(const Rows&) const = default;
};

struct Records;
struct FactList;
struct FactMap;

// Named values for a report, in order. monostate stands for what cannot be known.
using Fact = std::variant<std::monostate, bool, Index, double, std::string, std::vector<Index>, std::vector<double>,
                          std::vector<std::string>, Rows, Records, FactList, FactMap>;
using Facts = std::vector<std::pair<std::string, Fact>>;

// Like Rows, of any facts.
struct Records {
  std::vector<Facts> list;

  bool operator==(const Records& other) const;
};

// Facts of any kinds, some of which may be unknown.
struct FactList {
  std::vector<Fact> items;

  bool operator==(const FactList& other) const;
};

// Facts within a fact, such as a file's keywords.
struct FactMap {
  Facts entries;

  bool operator==(const FactMap& other) const;
};

inline bool FactMap::operator==(const FactMap& other) const { return entries == other.entries; }
inline bool FactList::operator==(const FactList& other) const { return items == other.items; }
inline bool Records::operator==(const Records& other) const { return list == other.list; }

// monostate if there is none of that name.
inline Fact find_fact(const Facts& facts, std::string_view name) {
  for (const auto& [key, value] : facts) {
    if (key == name) return value;
  }
  return {};
}

// NaN, empty and false if it is unknown. Text that is a number counts as one.
double number_in(const Facts& facts, std::string_view name);
std::string text_in(const Facts& facts, std::string_view name);
inline bool holds(const Facts& facts, std::string_view name) { return find_fact(facts, name) == Fact(true); }

// `newer` replaces the facts of its names, and adds the rest.
Facts merged(Facts facts, const Facts& newer);

}  // namespace gpukit
