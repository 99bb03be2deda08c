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

// Of the # at `at`, in the cell that starts at `begin`. #ff0000 and "sample #1" are cells.
bool starts_comment(std::string_view line, size_t begin, size_t at, char separator) {
  if (is_spreadsheet_error(line.substr(at))) return false;
  const std::string_view before = trim(line.substr(begin, at - begin));
  if (!before.empty()) return !is_letter(before[0]);
  return separator == ' ' || at + 1 == line.size() || is_blank(line[at + 1]);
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
    // A quote within a bare cell, as in 5" disk, is a character like any other.
    if (line[at] == '"' && (at == begin || trim(line.substr(begin, at - begin + 1))[0] == '"')) quoted = !quoted;
    if (quoted) continue;
    if (line[at] == '#' && starts_comment(line, begin, at, separator)) break;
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
  // A currency sign or a short unit beside one number weighs less than this.
  constexpr int kWord = 6;
  int weight = 0;
  int numbers = 0;
  for (size_t i = 0; i < cell.size(); ++i) {
    const auto numeric = [&](size_t at) {
      return kDigits.find(cell[at]) != std::string_view::npos || cell[at] == '.' || cell[at] == ',';
    };
    numbers += numeric(i) && (i == 0 || !numeric(i - 1)) ? 1 : 0;
    weight += is_letter(cell[i]) || cell[i] == '#' ? (numbers == 0 ? kWord : 2) : (cell[i] & 0x80) != 0 ? 1 : 0;
  }
  return weight >= kWord || numbers > 1 || (numbers == 0 && weight > 0) || std::ranges::count(cell, '.') == 2;
}

std::optional<std::string> without_quoted_line_ends(std::string_view text) {
  std::optional<std::string> joined;
  for (size_t open = text.find('"'); open != std::string_view::npos; open = text.find('"', open + 1)) {
    if (open > 0 && std::string_view(",;\t|\r\n\xbf").find(text[open - 1]) == std::string_view::npos) continue;
    size_t close = text.find('"', open + 1);
    while (close < text.size() - 1 && text[close + 1] == '"') close = text.find('"', close + 2);
    if (close == std::string_view::npos) break;
    const bool ends_cell =
        close + 1 == text.size() || std::string_view(",;\t|\r\n").find(text[close + 1]) != std::string_view::npos;
    if (ends_cell && std::ranges::any_of(text.substr(open, close - open), ends_line)) {
      if (!joined) joined = text;
      std::replace_if(&(*joined)[open], &(*joined)[close], ends_line, '_');
    }
    open = close;
  }
  return joined;
}

bool marks_missing_value(std::string_view cell) {
  const std::string word = lower_case(cell);
  return word == "na" || word == "n/a" || word == "null" || word == "none" ||
         (cell.starts_with('#') && is_spreadsheet_error(cell));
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
