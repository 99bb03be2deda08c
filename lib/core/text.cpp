#include "lib/core/text.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "lib/core/error.hpp"

namespace gpukit {
namespace {

std::string_view without_plus(std::string_view text) {
  return text.size() > 1 && text[0] == '+' && text[1] != '-' ? text.substr(1) : text;
}

// Letters added, dropped, changed or swapped.
size_t edits_between(std::string_view a, std::string_view b) {
  std::vector<std::vector<size_t>> edits(a.size() + 1, std::vector<size_t>(b.size() + 1));
  for (size_t i = 0; i <= a.size(); ++i) {
    for (size_t j = 0; j <= b.size(); ++j) {
      size_t& least = edits[i][j] = i + j;
      if (i == 0 || j == 0) continue;
      least = std::min({edits[i - 1][j] + 1, edits[i][j - 1] + 1, edits[i - 1][j - 1] + (a[i - 1] != b[j - 1])});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        least = std::min(least, edits[i - 2][j - 2] + 1);
    }
  }
  return edits[a.size()][b.size()];
}

}  // namespace

std::string_view trim(std::string_view text) {
  const auto blank = [](char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\n'; };
  while (!text.empty() && blank(text.front())) text.remove_prefix(1);
  while (!text.empty() && blank(text.back())) text.remove_suffix(1);
  return text;
}

std::string lower_case(std::string_view text) {
  std::string result(text);
  for (char& c : result) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
  return result;
}

std::vector<std::string_view> split(std::string_view text, std::string_view separators) {
  std::vector<std::string_view> pieces;
  while (true) {
    const size_t end = text.find_first_of(separators);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string join(const std::vector<std::string>& pieces, std::string_view separator) {
  std::string result;
  for (size_t i = 0; i < pieces.size(); ++i) result.append(i == 0 ? "" : separator).append(pieces[i]);
  return result;
}

std::optional<double> to_real(std::string_view text) {
  const auto read = [](std::string_view digits, double& value) -> size_t {
    const auto [stop, status] = fast_float::from_chars(digits.data(), digits.data() + digits.size(), value);
    return status == std::errc::invalid_argument ? 0 : static_cast<size_t>(stop - digits.data());
  };
  text = without_plus(text);
  double value = 0;
  const size_t length = read(text, value);
  if (length == 0) return std::nullopt;
  if (length == text.size()) return value;
  if (text[length] != 'D' && text[length] != 'd') return std::nullopt;
  std::string modern(text);
  modern[length] = 'e';
  return read(modern, value) == modern.size() ? std::optional(value) : std::nullopt;
}

std::optional<Index> to_index(std::string_view text) {
  text = without_plus(text);
  Index value = 0;
  const char* const end = text.end();
  const auto [stop, status] = std::from_chars(text.begin(), end, value);
  return status == std::errc() && stop == end ? std::optional(value) : std::nullopt;
}

double parse_real(std::string_view text) {
  const auto value = to_real(trim(text));
  if (!value || !std::isfinite(*value)) refuse("'{}' is not a finite number", text);
  return *value;
}

double parse_frequency(std::string_view text) {
  std::string number(trim(text));
  if (lower_case(number).ends_with("hz")) number = trim(number.substr(0, number.size() - 2));
  // An exponent keeps 44.1k exact, which a product would not.
  for (const auto& [prefix, exponent] : {std::pair('k', "e3"), {'K', "e3"}, {'M', "e6"}, {'G', "e9"}}) {
    if (number.ends_with(prefix)) number = std::string(trim(number.substr(0, number.size() - 1))) + exponent;
  }
  const std::optional<double> hertz = to_real(number);
  if (!hertz || !(*hertz >= 1e-18 && *hertz <= 1e18))
    refuse("'{}' is not a frequency from 1e-18 to 1e18, such as 440, 44.1k or 2.4M", excerpt(text));
  return *hertz;
}

double parse_non_negative(std::string_view text) {
  const double value = parse_real(text);
  if (value < 0) refuse("{} is negative", text);
  return value;
}

Index parse_index(std::string_view text, Index lowest, Index highest) {
  auto value = to_index(trim(text));
  if (const auto real = to_real(trim(text)); !value && real && std::abs(*real) < 0x1p53 && *real == std::rint(*real)) {
    value = static_cast<Index>(*real);  // 1e6
  }
  if (!value) refuse("'{}' is not a whole number", text);
  if (*value < lowest) refuse("{} is too small; the least is {}", *value, lowest);
  if (*value > highest) refuse("{} is too large; the most is {}", *value, highest);
  return *value;
}

std::vector<Index> parse_indices(std::string_view text, std::string_view separators, Index lowest) {
  std::vector<Index> values;
  for (const auto piece : split(text, separators)) values.push_back(parse_index(piece, lowest));
  return values;
}

std::vector<double> parse_reals(std::string_view text) {
  std::vector<double> values;
  for (const auto piece : split(text, ",")) {
    const auto value = to_real(piece);
    if (!value) refuse("'{}' is not a number", piece);
    values.push_back(*value);
  }
  return values;
}

Index parse_bytes(std::string_view text) {
  std::string digits = lower_case(trim(text));
  if (digits.ends_with('b')) digits.resize(digits.size() - (digits.ends_with("ib") ? 2 : 1));
  const size_t unit = digits.empty() ? std::string_view::npos : std::string_view("kmgt").find(digits.back());
  if (unit != std::string_view::npos) digits.pop_back();
  const int power = unit == std::string_view::npos ? 0 : 10 * static_cast<int>(unit + 1);
  const double bytes = std::ldexp(to_real(trim(digits)).value_or(0), power);
  if (std::isnan(bytes) || bytes < 1 || bytes > 0x1p62) refuse("'{}' is not a size such as 512M or 8G", text);
  return static_cast<Index>(bytes);
}

std::string suggestion(std::string_view typed, const std::vector<std::string>& names) {
  constexpr size_t kLongest = 64;
  const size_t letters = typed.size() - std::min(typed.find_first_not_of('-'), typed.size());
  if (letters > kLongest) return {};
  size_t fewest = 1 + letters / 3;
  std::string nearest;
  for (const std::string& name : names) {
    const size_t edits =
        letters > 2 && name.starts_with(typed) ? 1 : edits_between(lower_case(typed), lower_case(name));
    if (edits >= fewest) continue;
    fewest = edits;
    nearest = name;
  }
  return nearest.empty() ? "" : fmt::format(" Did you mean {}?", printable(nearest));
}

std::string describe_bytes(double bytes) {
  constexpr std::array kUnits{"bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  size_t unit = 0;
  for (; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.4g} {}", bytes, kUnits.at(unit));
}

std::string printable(std::string_view text) {
  std::string result(text);
  std::ranges::replace_if(result, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return result;
}

std::string quoted_cell(std::string_view text, char separator, bool always) {
  if (!always && text.find_first_of(std::string{separator, '"', '\r', '\n'}) == std::string_view::npos)
    return std::string(text);
  std::string cell = "\"";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

std::string without_formula(std::string_view text) {
  return fmt::format("{}{}", trim(text).find_first_of("=+-@") == 0 && !to_real(text) ? "'" : "", printable(text));
}

std::string excerpt(std::string_view text) {
  constexpr size_t kLongest = 40;
  return printable(text.substr(0, kLongest)) + (text.size() > kLongest ? "..." : "");
}

}  // namespace gpukit
