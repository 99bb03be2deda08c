// Numbers and lists as users type them in options, and as messages show them.
#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/common/portable.hpp"

namespace gpukit {

std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);

// The trimmed pieces between any of the `separators`, empty ones included.
std::vector<std::string_view> split(std::string_view text, std::string_view separators);
std::string join(const std::vector<std::string>& pieces, std::string_view separator);

// The whole text as a number. A leading plus, "nan", "inf" and Fortran's 1.0D+00 are numbers.
std::optional<double> to_real(std::string_view text);
std::optional<Index> to_index(std::string_view text);

// These refuse what is not of the form they read.
double parse_real(std::string_view text);  // finite
double parse_non_negative(std::string_view text);
Index parse_index(std::string_view text, Index lowest, Index highest = INT64_MAX);
std::vector<Index> parse_indices(std::string_view text, std::string_view separators, Index lowest);
std::vector<double> parse_reals(std::string_view text);
double parse_frequency(std::string_view text);  // above 0: 440, 44.1k, 2.4MHz
Index parse_bytes(std::string_view text);       // 4096, 512M, 1.5GiB

// " Did you mean NAME?" for the nearest of the names, or nothing if none is near.
std::string suggestion(std::string_view typed, const std::vector<std::string>& names);

std::string describe_bytes(double bytes);

// "1 row" or "3 rows". `plural` is for a noun that does not just gain an s.
template <std::integral Count>
std::string counted(Count count, const std::string& noun, const std::string& plural = "") {
  return std::to_string(count) + " " + (count == 1 ? noun : plural.empty() ? noun + "s" : plural);
}

// A file's text made safe to print; and cut short too.
std::string printable(std::string_view text);
std::string excerpt(std::string_view text);

// Text as one cell of a table: quoted where the separator or a quote would break it up.
std::string quoted_cell(std::string_view text, char separator, bool always = false);

// Text that a spreadsheet shows, and does not run as a formula: an apostrophe goes before a leading =, +, - or @.
std::string without_formula(std::string_view text);

}  // namespace gpukit
