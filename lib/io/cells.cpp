#include "lib/io/cells.hpp"

#include <algorithm>

#include "lib/core/text.hpp"
#include "lib/io/lines.hpp"

namespace gpukit::io {
namespace {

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

void split_cells(std::string_view line, char separator, std::vector<std::string_view>& cells) {
  cells.clear();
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
    // A spreadsheet's #N/A and #DIV/0! are cells, not comments.
    if (line[at] == '#' && !line.substr(at).starts_with("#N/A") &&
        split(line.substr(at), ",;\t |")[0].find_first_of("!?") == std::string_view::npos)
      break;
    if (!is_separator(line[at])) continue;
    add(begin, at);
    begin = at + 1;
  }
  add(begin, at);
}

std::optional<CellValue> read_cell(std::string_view cell) {
  if (const auto real = to_real(cell)) return CellValue{{*real, 0}};
  if (const auto complex = read_complex(cell)) return CellValue{*complex, true};
  const size_t comma = cell.find(',');
  if (comma == std::string_view::npos || comma + 1 == cell.size()) return std::nullopt;
  std::string pointed(cell);
  pointed[comma] = '.';
  const auto real = to_real(pointed);
  return real ? std::optional(CellValue{{*real, 0}, false, true}) : std::nullopt;
}

bool could_be_grouped(std::string_view cell) {
  if (cell.starts_with('-') || cell.starts_with('+')) cell.remove_prefix(1);
  const size_t comma = cell.find(',');
  return comma >= 1 && comma <= 3 && cell[0] != '0' && cell.size() == comma + 4 &&
         cell.find_first_not_of("0123456789,") == std::string_view::npos;
}

char guess_separator(std::string_view text) {
  constexpr int kLinesTried = 200;
  char best = ',';
  Index best_score = INT64_MIN;
  std::vector<std::string_view> cells;
  for (const char separator : {',', '\t', ';', '|', ' '}) {
    Lines lines(text);
    Index score = 0;
    std::string_view line;
    for (int tried = 0; tried < kLinesTried && lines.next(line);) {
      const size_t start = line.find_first_not_of(" \t\",;|(+-.");
      if (start == std::string_view::npos) continue;
      // Titles and headers must not vote, and they start with a letter.
      if ((line[start] < '0' || line[start] > '9') && !to_real(line.substr(start, 3))) continue;
      ++tried;
      split_cells(line, separator, cells);
      for (const std::string_view cell : cells) score += cell.empty() ? 0 : read_cell(cell) ? 1 : -1;
    }
    if (score <= best_score) continue;
    best_score = score;
    best = separator;
  }
  return best;
}

}  // namespace gpukit::io
