#include <algorithm>
#include <array>
#include <deque>

#include "lib/core/text.hpp"
#include "lib/io/text/cells.hpp"
#include "lib/io/text/lines.hpp"

namespace gpukit::io {
namespace {

constexpr size_t kLinesTried = 200;
constexpr std::array kSeparators{',', '\t', ';', '|', ' '};

// A cell that still holds a separator counts heavily against the one that made it.
Index score(std::string_view line, char separator, Index& numbers) {
  Cells cells;
  split_cells(line.substr(0, 4096), separator, cells);
  Index total = 0;
  for (const std::string_view cell : cells) {
    const bool number = is_number(cell, separator);
    numbers += number ? 1 : 0;
    total += number ? 1 : cell.empty() ? 0 : cell.find_first_of("\t;|") == std::string_view::npos ? -1 : -4;
  }
  // Between tabs, 6 000 is one number.
  if (separator == ' ' && trim(line).find('\t') != std::string_view::npos) {
    split_cells(line.substr(0, 4096), '\t', cells);
    if (std::ranges::all_of(cells, [](std::string_view cell) { return is_number(cell, '\t'); }))
      return std::ssize(cells);
  }
  return total;
}

}  // namespace

// Titles and headers must not vote, so a line that starts with a letter does only where the very last one does too.
char guess_separator(std::string_view text) {
  const auto worded = [](std::string_view line) {
    line.remove_prefix(line.find_first_not_of(" \t\",;|(+-."));
    return (line[0] < '0' || line[0] > '9') && !to_real(line.substr(0, 3));
  };
  std::deque<std::string_view> last;
  Lines lines(text);
  for (std::string_view line; lines.next(line);) {
    if (line.find_first_not_of(" \t\",;|(+-.") != std::string_view::npos && !is_comment(line)) last.push_back(line);
    if (last.size() > kLinesTried) last.pop_front();
  }
  std::array<Index, kSeparators.size()> totals{};
  for (const std::string_view line : last) {
    if (worded(line) && !worded(last.back())) continue;
    Index numbers = 0;
    std::array<Index, kSeparators.size()> scores{};
    for (size_t i = 0; i < scores.size(); ++i) scores.at(i) = score(line, kSeparators.at(i), numbers);
    for (size_t i = 0; numbers > 0 && i < scores.size(); ++i) totals.at(i) += scores.at(i);
  }
  return kSeparators.at(std::ranges::max_element(totals) - totals.begin());
}

}  // namespace gpukit::io
