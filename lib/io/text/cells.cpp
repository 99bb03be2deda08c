#include "lib/io/text/cells.hpp"

#include <algorithm>

#include "lib/core/text.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr std::string_view kDigits = "0123456789";

bool is_letter(char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }
bool allows_spaces(char separator) { return separator != ',' && separator != ' '; }

// #N/A and #DIV/0! are cells, not comments.
bool is_spreadsheet_error(std::string_view text) {
  const std::string_view word = text.substr(0, std::min<size_t>(text.find_first_of(",;\t |"), 16));
  return word.starts_with("#N/A") || word == "#NV" || word.ends_with('!') || word.ends_with('?');
}

void replace_all(std::string& text, std::string_view from, char to) {
  for (size_t at = text.find(from); at != std::string::npos; at = text.find(from, at + 1))
    text.replace(at, from.size(), 1, to);
}

// Takes `group` out of a number if it stands before each three digits of the whole part. False if it stands elsewhere.
bool ungroup(std::string& number, char group) {
  const size_t first = number.find(group);
  if (first == std::string::npos) return true;
  const size_t start = number.find_first_not_of("+-");
  if (first == start || first > start + 3 || number[start] == '0' || number.find_first_not_of(kDigits, start) != first)
    return false;
  size_t at = first;
  for (; at < number.size() && number[at] == group; at += 4) {
    if (std::min(number.find_first_not_of(kDigits, at + 1), number.size()) != at + 4) return false;
  }
  if (number.find(group, at) != std::string::npos) return false;
  std::erase(number, group);
  return true;
}

std::optional<Complex<double>> read_complex(std::string_view cell) {
  if (cell.starts_with('(') && cell.ends_with(')')) cell = trim(cell.substr(1, cell.size() - 2));
  if (!cell.ends_with('j') && !cell.ends_with('i')) return std::nullopt;
  cell.remove_suffix(1);
  size_t sign = cell.find_last_of("+-");
  while (sign != std::string_view::npos && sign > 0 && (cell[sign - 1] == 'e' || cell[sign - 1] == 'E'))
    sign = cell.find_last_of("+-", sign - 1);
  if (sign == std::string_view::npos) sign = 0;
  const auto re = sign == 0 ? std::optional(0.0) : to_real(cell.substr(0, sign));
  const auto im = to_real(cell.substr(sign));
  return re && im ? std::optional(Complex<double>{*re, *im}) : std::nullopt;
}

}  // namespace

bool is_comment(std::string_view line) {
  line = trim(line);
  return line.starts_with('%') || line.starts_with("//") || (line.starts_with('#') && !is_spreadsheet_error(line));
}

void split_cells(std::string_view line, char separator, Cells& cells) {
  cells.clear();
  if (is_comment(line)) return;
  const auto is_separator = [separator](char c) { return c == separator || (separator == ' ' && c == '\t'); };
  const auto add = [&](size_t begin, size_t end) {
    std::string_view cell = trim(line.substr(begin, end - begin));
    if (separator == ' ' && cell.empty()) return;
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"') cell = trim(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
  };
  size_t begin = 0;
  size_t at = 0;
  for (bool quoted = false; at < line.size(); ++at) {
    quoted ^= line[at] == '"';
    if (quoted) continue;
    if (line[at] == '#' && !is_spreadsheet_error(line.substr(at)) &&
        (at == 0 || !is_letter(line[begin]) || (separator == ' ' && is_blank(line[at - 1]))))
      break;
    if (!is_separator(line[at])) continue;
    add(begin, at);
    begin = at + 1;
  }
  add(begin, at);
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
}

std::optional<CellValue> read_cell(std::string_view cell, const NumberStyle& style) {
  constexpr size_t kLongest = 2048;  // the exact digits of any complex double fit
  if (cell.size() > kLongest) return std::nullopt;
  if (const auto real = style.mark == '.' ? to_real(cell) : std::nullopt) return CellValue{{*real, 0}};
  std::string plain(cell);
  replace_all(plain, "\u2212", '-');
  for (const std::string_view fixed : {"\u00a0", "\u202f", "\u2009", "\u2019"}) replace_all(plain, fixed, '\'');
  if (style.spaced) std::ranges::replace(plain, ' ', '\'');
  plain.erase(plain.find_last_not_of('\'') + 1).erase(0, plain.find_first_not_of('\''));
  const char other = style.mark == '.' ? ',' : '.';
  if (!ungroup(plain, '\'') || (style.grouped ? !ungroup(plain, other) : plain.find(other) != std::string::npos) ||
      plain.ends_with(','))
    return std::nullopt;
  std::ranges::replace(plain, ',', '.');
  if (const auto real = to_real(plain)) return CellValue{{*real, 0}};
  const auto complex = read_complex(plain);
  return complex ? std::optional(CellValue{*complex, true}) : std::nullopt;
}

bool is_number(std::string_view cell, char separator) {
  return read_cell(cell, {'.', true, allows_spaces(separator)}) ||
         read_cell(cell, {',', true, allows_spaces(separator)});
}

bool is_label(std::string_view cell) {
  if (marks_missing_value(cell)) return false;
  const size_t digit = cell.find_first_of(kDigits);
  if (digit == std::string_view::npos)
    return std::ranges::any_of(cell, [](char c) { return is_letter(c) || (c & 0x80) != 0; });
  if (digit > 0) return std::ranges::any_of(cell.substr(0, digit), is_letter);
  const auto twice = [cell](char c) { return std::ranges::count(cell, c) == 2; };
  return cell.find(':') != std::string_view::npos || twice('-') || twice('/') || twice('.');
}

bool marks_missing_value(std::string_view cell) {
  const std::string word = lower_case(cell);
  return word == "na" || word == "n/a" || word == "null" || word == "none" || word.starts_with('#');
}

void StyleEvidence::add(std::string_view cell) {
  if (cell.find(',') == std::string_view::npos && std::ranges::count(cell, '.') < 2) return;
  const bool spaced = allows_spaces(separator_);
  const bool as_point = read_cell(cell, {'.', true, spaced}).has_value();
  const bool as_comma = read_cell(cell, {',', true, spaced}).has_value();
  if (as_point && as_comma) {
    decimal_comma_ |= separator_ == ';';  // the reason for semicolons
  } else if (read_cell(cell, {',', false, spaced})) {
    decimal_comma_ = true;
  } else if ((as_point || as_comma) && !grouped_mark_ && !read_cell(cell, {'.', false, spaced})) {
    grouped_mark_ = as_point ? '.' : ',';
  }
}

void StyleEvidence::add(const StyleEvidence& later) {
  decimal_comma_ |= later.decimal_comma_;
  if (!grouped_mark_) grouped_mark_ = later.grouped_mark_;
}

NumberStyle StyleEvidence::style() const {
  return {grouped_mark_.value_or(decimal_comma_ ? ',' : '.'), grouped_mark_.has_value(), allows_spaces(separator_)};
}

}  // namespace gpukit::io
